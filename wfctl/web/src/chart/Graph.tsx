// Draws boxes and arrows, for a workflow's states and for a run's members.

import "./graph.css";
import { useQuery } from "@tanstack/react-query";
import { Minus, Plus, Scan } from "lucide-react";
import { type ReactNode, type SyntheticEvent, useEffect, useId, useRef, useState } from "react";
import { Link } from "../address";
import { Loaded } from "../ui/layout";
import type { Tone } from "../ui/values";
import { type Arrow, type Box, type Layout, LINE_HEIGHT, layOut, shorten } from "./layout";

/** What is shown on a box, without moving anything. */
export interface Mark {
  tone?: Tone;
  isVisited?: boolean;
  isPicked?: boolean;
  /** It is scrolled into view. */
  isInFocus?: boolean;
  badge?: string;
  /** What the tone or the badge means, for those who cannot see it. */
  meaning?: string;
  to?: string;
}

interface Props {
  name: string;
  boxes: Box[];
  arrows: Arrow[];
  direction?: "RIGHT" | "DOWN";
  mark: (id: string) => Mark;
  /** The ids of arrows, and each followed by those of its lines that were taken. */
  taken?: Set<string>;
  /** A click on a box, or beside them all. With it, the last layout stays until the next is ready. */
  onPick?: (id?: string) => void;
  onPickArrow?: (id: string, line?: string) => void;
}

function roundedPath(points: { x: number; y: number }[]): string {
  const steps = points.map((point, place) => {
    const [before, after] = [points[place - 1], points[place + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${point.x},${point.y}`;
    const toward = (other: typeof point): string => {
      const share = Math.min(0.5, 6 / (Math.hypot(other.x - point.x, other.y - point.y) || 1));
      return `${point.x + (other.x - point.x) * share},${point.y + (other.y - point.y) * share}`;
    };
    return `L${toward(before)}Q${point.x},${point.y} ${toward(after)}`;
  });
  return steps.join("");
}

function Lines({
  lines,
  x,
  y,
  isTaken,
}: {
  lines: string[];
  x: number;
  y: number;
  isTaken?: (line: string) => boolean;
}): ReactNode {
  return lines.map((line, place) => (
    <text
      key={place}
      data-line={line}
      className={isTaken?.(line) ? "caption taken" : "caption"}
      x={x}
      y={y + place * LINE_HEIGHT}
    >
      {shorten(line) !== line && <title>{line}</title>}
      {shorten(line)}
    </text>
  ));
}

function Shape({ box, mark, isButton }: { box: Layout["boxes"][number]; mark: Mark; isButton: boolean }): ReactNode {
  const { x, y, width, height } = box;
  if (box.shape === "dot") return <circle className="dot" cx={x + 5} cy={y + 5} r={5} />;
  const badgeWidth = 12 + 7 * (mark.badge?.length ?? 0);
  const classes = [
    "state",
    box.shape,
    box.isParent && "parent",
    mark.tone && `toned ${mark.tone}`,
    mark.isVisited && "visited",
    mark.isPicked && "picked",
  ];
  const name = [box.title, mark.meaning].filter(Boolean).join(": ");
  const drawn = (
    <g
      className={classes.filter(Boolean).join(" ")}
      data-box={box.id}
      {...(isButton && { role: "button", tabIndex: 0, "aria-label": name })}
    >
      <title>{name}</title>
      <rect x={x} y={y} width={width} height={height} rx={8} />
      {box.shape === "final" && <rect x={x + 3} y={y + 3} width={width - 6} height={height - 6} rx={5.5} />}
      <text className="name" x={x + 12} y={y + 20.5}>
        {shorten(box.title)}
      </text>
      <Lines lines={box.lines} x={x + 12} y={y + 36} />
      {mark.badge && (
        <g className="count">
          <rect x={x + width - badgeWidth + 8} y={y - 10} width={badgeWidth} height={18} rx={9} />
          <text x={x + width - badgeWidth / 2 + 8} y={y + 3}>
            {mark.badge}
          </text>
        </g>
      )}
    </g>
  );
  return mark.to ? (
    <Link to={mark.to} aria-label={name}>
      {drawn}
    </Link>
  ) : (
    drawn
  );
}

export function Graph({
  name,
  boxes,
  arrows,
  direction = "RIGHT",
  mark,
  taken,
  onPick,
  onPickArrow,
}: Props): ReactNode {
  const layout = useQuery({
    queryKey: ["layout", boxes, arrows, direction],
    queryFn: ({ signal }) => layOut(boxes, arrows, direction, signal),
    placeholderData: (last) => onPick && last,
    gcTime: onPick ? 0 : undefined,
    staleTime: "static",
  });
  const [zoom, setZoom] = useState<number>();
  const [id, canvas] = [useId(), useRef<HTMLDivElement>(null)];
  const marked = boxes.find((box) => onPick && mark(box.id).isInFocus)?.id;
  useEffect(() => {
    const [frame, box] = [
      canvas.current,
      canvas.current?.querySelector(`[data-box="${CSS.escape(marked ?? "")}"] > .name`),
    ];
    if (!frame || !box) return;
    const [outer, inner] = [frame.getBoundingClientRect(), box.getBoundingClientRect()];
    const isInView =
      inner.left > outer.left && inner.right < outer.right && inner.top > outer.top && inner.bottom < outer.bottom;
    if (!isInView) frame.scrollBy(inner.x - outer.x - outer.width / 2, inner.y - outer.y - outer.height / 2);
  }, [marked, layout.data]);
  const scaleBy = (factor: number, width: number): void =>
    setZoom((factor * (canvas.current?.querySelector("svg")?.clientWidth ?? width)) / width);
  const fit = (width: number, height: number): void => {
    const { clientWidth = width, clientHeight = height } = canvas.current ?? {};
    setZoom(Math.min(1, (clientWidth - 20) / width, onPick ? (clientHeight - 28) / height : 1));
  };
  const pick = ({ target }: SyntheticEvent): void => {
    const { box, arrow } = (target as Element).closest<SVGElement>("[data-box], [data-arrow]")?.dataset ?? {};
    if (arrow) onPickArrow?.(arrow, (target as SVGElement).dataset.line);
    else onPick?.(box);
  };
  return (
    <Loaded query={layout}>
      {({ width, height, ...placed }) => (
        <div className="graph" aria-busy={layout.isPlaceholderData}>
          {/* biome-ignore lint/a11y/noStaticElementInteractions: its boxes are the buttons */}
          <div
            className="canvas"
            ref={canvas}
            // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
            tabIndex={0}
            onClick={pick}
            onKeyDown={(event) => ["Enter", " "].includes(event.key) && pick(event)}
          >
            <svg
              viewBox={`0 0 ${width} ${height}`}
              style={zoom ? { width: width * zoom } : { width: "100%", maxWidth: width, minWidth: width * 0.7 }}
            >
              <title>{name}</title>
              {["plain", "taken"].map((kind) => (
                <marker
                  key={kind}
                  id={id + kind}
                  className={kind}
                  viewBox="0 0 8 8"
                  refX="7.5"
                  refY="4"
                  markerWidth="8"
                  markerHeight="8"
                  markerUnits="userSpaceOnUse"
                  orient="auto"
                >
                  <path d="M0,0.5L8,4L0,7.5z" />
                </marker>
              ))}
              {placed.boxes
                .filter((box) => box.isParent)
                .map((box) => (
                  <Shape key={box.id} box={box} mark={mark(box.id)} isButton={onPick !== undefined} />
                ))}
              {placed.arrows.map((arrow) => {
                const kind = taken?.has(arrow.id) ? "taken" : "plain";
                return (
                  <g key={arrow.id} className={`arrow ${kind}`} data-arrow={arrow.id}>
                    {onPickArrow && <path className="reach" d={roundedPath(arrow.points)} />}
                    <path d={roundedPath(arrow.points)} markerEnd={`url(#${id}${kind})`} />
                    {arrow.label && (
                      <Lines
                        lines={arrow.lines}
                        x={arrow.label.x + 2}
                        y={arrow.label.y + 11}
                        isTaken={(line) => taken?.has(arrow.id + line) ?? false}
                      />
                    )}
                  </g>
                );
              })}
              {placed.boxes
                .filter((box) => !box.isParent)
                .map((box) => (
                  <Shape key={box.id} box={box} mark={mark(box.id)} isButton={onPick !== undefined} />
                ))}
            </svg>
          </div>
          <div className="zoom">
            <button type="button" className="quiet" aria-label="Zoom out" onClick={() => scaleBy(0.8, width)}>
              <Minus size={14} />
            </button>
            <button type="button" className="quiet" aria-label="Zoom in" onClick={() => scaleBy(1.25, width)}>
              <Plus size={14} />
            </button>
            <button type="button" className="quiet" aria-label="Fit" onClick={() => fit(width, height)}>
              <Scan size={14} />
            </button>
          </div>
        </div>
      )}
    </Loaded>
  );
}
