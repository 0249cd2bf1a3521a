// The server's drawing of a tree, made to pan, zoom, fold, and show a row's path.
import { fill } from "./requests.js";

const READABLE = 0.7; // a tree that fits only at a smaller zoom is first shown at full size
const DRAG_PIXELS = 4;

function explore(box) {
  const canvas = box.querySelector(".canvas");
  const [index, depth] = ["index", "max_depth"].map((name) => box.querySelector(`[name=${name}]`));
  const chosenTree = () => index?.valueAsNumber ?? 0;
  let svg, scale, root, dragged;
  let nodes = new Map(); // by its group: {id, group, edge, stub, parent, children, level, folded, hidden}

  async function draw() {
    if (!depth.reportValidity() || index?.reportValidity() === false) return;
    const query = new URLSearchParams({ format: "svg", index: chosenTree() });
    if (depth.value) query.set("max_depth", depth.valueAsNumber);
    await fill(canvas, `${box.dataset.picture}?${query}`, (text) => {
      svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
      canvas.replaceChildren(svg);
      connect();
      zoomTo(fitting() < READABLE ? 1 : fitting());
      centre(root.group);
      canvas.scrollTop = 0;
      lightPath();
    });
  }

  /** Node N is the group `node-N`. The edge to it is `edge-N`, whose title begins with the parent's id. */
  function connect() {
    const byId = new Map();
    const ids = [...svg.querySelectorAll(".node[id^=node-]")].map((group) => Number(group.id.slice(5)));
    for (const id of ids.sort((a, b) => a - b)) {
      const [group, edge] = ["node", "edge"].map((kind) => svg.getElementById(`${kind}-${id}`));
      const parent = edge && byId.get(parseInt(edge.querySelector("title").textContent));
      const stub = [...svg.querySelectorAll(`#cut-${id}, #cut-edge-${id}`)];
      const node = { id, group, edge, parent, stub, children: [], level: (parent?.level ?? 0) + 1 };
      parent?.children.push(node);
      byId.set(id, node);
      const words = [edge, group].flatMap((each) => [...(each?.querySelectorAll("text") ?? [])]);
      Object.assign(group, { role: "treeitem", ariaLevel: node.level, tabIndex: parent ? -1 : 0 });
      group.ariaLabel = words.map((text) => text.textContent).join(", ");
      if (parent) parent.group.ariaExpanded = "true";
    }
    svg.querySelectorAll("title").forEach((title) => title.remove());
    Object.assign(svg, { role: "tree", ariaLabel: "The tree" });
    nodes = new Map([...byId.values()].map((node) => [node.group, node]));
    root = byId.get(0);
  }

  function fold(node, folded = !node.folded) {
    if (!node.children.length) return;
    node.folded = folded;
    node.group.ariaExpanded = String(!folded);
    for (const each of nodes.values()) {
      each.hidden = Boolean(each.parent && (each.parent.hidden || each.parent.folded));
      for (const part of [each.group, each.edge]) part?.classList.toggle("away", each.hidden);
      for (const part of each.stub) part.classList.toggle("away", Boolean(each.hidden || each.folded));
    }
  }

  function lightPath() {
    const answer = document.querySelector("[data-path]");
    const shown = answer && Number(answer.dataset.index) === chosenTree();
    const path = new Set(shown ? answer.dataset.path.trim().split(" ").map(Number) : []);
    let last;
    for (const node of nodes.values()) {
      const lit = path.has(node.id);
      for (const part of [node.group, node.edge]) part?.classList.toggle("lit", lit);
      if (lit && node.folded) fold(node, false);
      if (lit) last = node;
    }
    // Where the drawing is cut, the path goes on into the stub.
    for (const node of nodes.values()) node.stub.forEach((part) => part.classList.toggle("lit", node === last));
    svg?.classList.toggle("tracing", Boolean(last));
    if (last) centre(last.group);
    const deepen = answer?.querySelector("[data-depth]");
    if (!deepen) return;
    deepen.hidden = !(depth.valueAsNumber < deepen.dataset.depth);
    deepen.onclick = async () => {
      depth.value = deepen.dataset.depth;
      await draw();
      focus([...nodes.values()].findLast((node) => path.has(node.id)));
    };
  }

  const size = () => svg.viewBox.baseVal;
  const fitting = () => Math.min(canvas.clientWidth / size().width, canvas.clientHeight / size().height, 1.4) * 0.99;

  /** Keeps the point (x, y) of the canvas over the same spot of the drawing. */
  function zoomTo(wanted, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const [frame, before] = [canvas.getBoundingClientRect(), svg.getBoundingClientRect()];
    scale = Math.min(Math.max(wanted, fitting() / 2), 4);
    svg.setAttribute("width", size().width * scale);
    svg.setAttribute("height", size().height * scale);
    const after = svg.getBoundingClientRect();
    const [left, top] = [frame.left + x, frame.top + y];
    canvas.scrollBy(
      after.left + ((left - before.left) * after.width) / before.width - left,
      after.top + ((top - before.top) * after.height) / before.height - top,
    );
  }

  function centre(group) {
    const [frame, spot] = [canvas.getBoundingClientRect(), group.getBoundingClientRect()];
    canvas.scrollBy(spot.x - frame.x + (spot.width - frame.width) / 2, spot.y - frame.y + (spot.height - frame.height) / 2);
  }

  function beside(node, step) {
    const row = [...nodes.values()].filter((each) => each.level === node.level && !each.hidden);
    return row[row.indexOf(node) + step];
  }

  function focus(node) {
    if (!node) return;
    for (const { group } of nodes.values()) group.tabIndex = group === node.group ? 0 : -1;
    node.group.focus({ preventScroll: true });
    node.group.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  canvas.addEventListener("keydown", (event) => {
    const node = nodes.get(event.target);
    const act = {
      ArrowUp: () => focus(node.parent),
      ArrowDown: () => (fold(node, false), focus(node.children[0])),
      ArrowLeft: () => focus(beside(node, -1)),
      ArrowRight: () => focus(beside(node, 1)),
      Home: () => focus(root),
      Enter: () => fold(node),
      " ": () => fold(node),
      "+": () => zoomTo(scale * 1.25),
      "=": () => zoomTo(scale * 1.25),
      "-": () => zoomTo(scale * 0.8),
    }[event.key];
    if (!node || !act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
  canvas.addEventListener("pointerdown", () => (dragged = 0));
  canvas.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "mouse" || event.buttons !== 1 || dragged === undefined) return; // a finger scrolls
    dragged += Math.hypot(event.movementX, event.movementY);
    if (dragged > DRAG_PIXELS) canvas.setPointerCapture(event.pointerId);
    canvas.scrollBy(-event.movementX, -event.movementY);
  });
  canvas.addEventListener("click", (event) => {
    if (dragged > DRAG_PIXELS) return;
    const group = event.target.closest(".node");
    const node = nodes.get(group);
    if (node) {
      fold(node);
      focus(node);
    } else if (group && depth.value) {
      depth.stepUp(); // a stub that stands for deeper nodes
      draw();
    }
  });
  canvas.addEventListener("wheel", (event) => {
    if (!svg || !(event.ctrlKey || event.metaKey)) return; // a pinch on a trackpad comes with ctrlKey
    event.preventDefault();
    const frame = canvas.getBoundingClientRect();
    zoomTo(scale * 1.004 ** -event.deltaY, event.clientX - frame.left, event.clientY - frame.top);
  });
  for (const button of box.querySelectorAll("[data-zoom]")) {
    button.onclick = () => svg && zoomTo(scale * button.dataset.zoom || fitting());
  }

  depth.addEventListener("change", draw);
  index?.addEventListener("change", () => {
    draw();
    if (document.querySelector("[data-path]")) index.form?.requestSubmit();
    for (const link of document.querySelectorAll("[data-of-tree]")) {
      const query = new URLSearchParams(link.search);
      query.set("index", chosenTree());
      link.search = query;
    }
  });
  document.addEventListener("answered", lightPath);
  draw();
}

document.querySelectorAll(".tree").forEach(explore);
