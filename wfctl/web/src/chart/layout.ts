// Placing nested boxes and arrows. ELK does that in a worker, so that a large chart does not freeze the page.

import ELK, { type ElkExtendedEdge, type ElkNode, type ElkPoint } from "elkjs/lib/elk-api";
import workerUrl from "elkjs/lib/elk-worker.min.js?url";

export interface Box {
  id: string;
  parent: string | null;
  /** A dot has no text. */
  shape: "box" | "final" | "dashed" | "dot";
  title: string;
  lines: string[];
}

export interface Arrow {
  id: string;
  from: string;
  to: string;
  lines: string[];
}

export interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Layout {
  width: number;
  height: number;
  /** Parents come first. */
  boxes: (Box & Rectangle & { isParent: boolean })[];
  arrows: (Arrow & { points: ElkPoint[]; label?: Rectangle })[];
}

export const LINE_HEIGHT = 15;
export const TITLE_HEIGHT = 32;
const TITLE_FONT = '600 13px "Inter Variable"';
const LINE_FONT = '11px "Inter Variable"';
const LONGEST_LINE = 56;

const SPACING = {
  "elk.spacing.nodeNode": "26",
  "elk.spacing.edgeLabel": "3",
  "elk.spacing.edgeNode": "14",
  "elk.spacing.nodeSelfLoop": "16",
  "elk.layered.spacing.nodeNodeBetweenLayers": "22",
  "elk.layered.spacing.edgeNodeBetweenLayers": "14",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  "elk.layered.cycleBreaking.strategy": "DEPTH_FIRST",
};

const LARGE = 150;
/** Network simplex places boxes best, but takes seconds for a hundred. */
const MOST_FOR_SIMPLEX = 40;

const idle: InstanceType<typeof ELK>[] = [];
const pen = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;

export function shorten(text: string): string {
  const letters = [...text];
  return letters.length > LONGEST_LINE ? `${letters.slice(0, LONGEST_LINE - 1).join("")}…` : text;
}

function widthOf(lines: string[], font: string): number {
  pen.font = font;
  return Math.ceil(Math.max(0, ...lines.map((line) => pen.measureText(shorten(line)).width)));
}

function rectangle({ x = 0, y = 0, width = 0, height = 0 }: Partial<Rectangle>): Rectangle {
  return { x, y, width, height };
}

export async function layOut(
  boxes: Box[],
  arrows: Arrow[],
  direction: "RIGHT" | "DOWN",
  signal: AbortSignal,
): Promise<Layout> {
  await document.fonts.load(TITLE_FONT);
  signal.throwIfAborted();
  const children = Map.groupBy(boxes, (box) => box.parent);
  const spacing =
    boxes.length > MOST_FOR_SIMPLEX ? { ...SPACING, "elk.layered.nodePlacement.strategy": "BRANDES_KOEPF" } : SPACING;
  const node = (box: Box): ElkNode => {
    if (box.shape === "dot") return { id: box.id, width: 10, height: 10 };
    const width = Math.max(56, widthOf([box.title], TITLE_FONT), widthOf(box.lines, LINE_FONT)) + 24;
    const height = TITLE_HEIGHT + box.lines.length * LINE_HEIGHT;
    const inside = children.get(box.id);
    if (!inside) return { id: box.id, width, height };
    const layoutOptions = {
      ...spacing,
      "elk.padding": `[top=${height + 10},left=16,bottom=16,right=16]`,
      "elk.nodeSize.constraints": "MINIMUM_SIZE",
      // ELK turns this with the direction.
      "elk.nodeSize.minimum": direction === "RIGHT" ? `(${width},0)` : `(0,${width})`,
    };
    return { id: box.id, layoutOptions, children: inside.map(node) };
  };
  const edge = ({ id, from, to, lines }: Arrow): ElkExtendedEdge => {
    const label = { text: id, width: widthOf(lines, LINE_FONT) + 4, height: lines.length * LINE_HEIGHT };
    return { id, sources: [from], targets: [to], labels: lines.length ? [label] : [] };
  };
  const elk = idle.pop() ?? new ELK({ workerUrl });
  // A large chart that has changed again is not worth finishing.
  const abandon = (): void => void (boxes.length > LARGE && elk.terminateWorker());
  signal.addEventListener("abort", abandon);
  const placed: ElkNode = await elk.layout({
    id: "chart",
    layoutOptions: {
      ...spacing,
      "elk.algorithm": "layered",
      "elk.direction": direction,
      "elk.hierarchyHandling": "INCLUDE_CHILDREN",
      "elk.json.shapeCoords": "ROOT",
      "elk.json.edgeCoords": "ROOT",
      "elk.padding": "[top=20,left=20,bottom=20,right=24]",
    },
    children: children.get(null)?.map(node),
    edges: arrows.map(edge),
  });
  signal.removeEventListener("abort", abandon);
  idle.push(elk);
  const byId = new Map(boxes.map((box) => [box.id, box]));
  const flatten = (it: ElkNode): Layout["boxes"] => [
    { ...(byId.get(it.id) as Box), ...rectangle(it), isParent: children.has(it.id) },
    ...(it.children ?? []).flatMap(flatten),
  ];
  return {
    ...rectangle(placed),
    boxes: (placed.children ?? []).flatMap(flatten),
    arrows: (placed.edges ?? []).map(({ sections = [], labels }, place) => ({
      ...(arrows[place] as Arrow),
      points: sections.flatMap((it) => [it.startPoint, ...(it.bendPoints ?? []), it.endPoint]),
      label: labels?.[0] && rectangle(labels[0]),
    })),
  };
}
