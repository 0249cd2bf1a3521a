"""Growing trees, and fitting the logistic baseline.

Growth advances a frontier of open nodes, a level at a time. At each step:

    draw       pick the features that each node will try            kernel
    line_up    put a node's rows in each feature's order            kernel
    arrange    add the orders for missing values and categories     kernel
    tally      write the running sums at every cut                  kernel
    choose     score the cuts and take each node's best             NumPy
    partition  move the rows to the children                        kernel
    summary    total each child's rows                              kernel
"""
