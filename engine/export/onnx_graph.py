"""Building an ONNX graph a step at a time."""

from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, helper, numpy_helper

_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_INTS_A_CALL = 100_000  # other threads cannot run during one


class Graph:
    """Names every value `prefix` and a number. An input that is not a name becomes a constant."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or f"{self.prefix}{len(self.nodes)}"
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        node = helper.make_node(operator, names, [output], domain=domain)
        for name, value in attributes.items():
            if isinstance(value, np.ndarray) and value.dtype.kind == "i":
                ints = node.attribute.add(name=name, type=AttributeProto.INTS).ints
                for start in range(0, len(value), _INTS_A_CALL):
                    ints.extend(value[start : start + _INTS_A_CALL].tolist())
            else:
                given = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(helper.make_attribute(name, given))
        self.nodes.append(node)
        return output

    def inner(self, name: str) -> "Graph":
        """For a branch of the next node."""
        return Graph(f"{self.prefix}{len(self.nodes)}/{name}/")

    def giving(self, output: str) -> GraphProto:
        """As a branch, whose result is doubles."""
        result = helper.make_tensor_value_info(output, TensorProto.DOUBLE, None)
        return helper.make_graph(self.nodes, self.prefix, [], [result], self.constants)

    def _constant(self, value: Any) -> str:
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
