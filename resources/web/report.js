// Draws each <figure> of a report from the JSON in it. Users' names only ever become text nodes.
"use strict";

const COLOURS = ["#1a1a1a", "#E69F00", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#888888"];
const DASHES = [null, [8, 4], [2, 3], [10, 3, 2, 3]];
const SHAPES = ["m-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0", "m-4.5 -4.5h9v9h-9z", "m0 -6l6 10h-12z", "m0 -6l6 6l-6 6l-6 -6z"];
const MARK_DASHES = { guide: null, upright: [1, 3], level: [5, 3] };
const MUTED = "#6a6a6a";

function penOf(number) {
    const kind = (number + Math.floor(number / 8)) % 4;
    return { colour: COLOURS[number % 8], dashes: DASHES[kind], shape: SHAPES[kind] };
}

function add(parent, tag, name, text) {
    const made = parent.appendChild(document.createElement(tag));
    made.className = name;
    made.textContent = text ?? "";
    return made;
}

function escaped(text) {
    return add(document.createDocumentFragment(), "span", "", text).innerHTML;
}

function inUnit(value, unit) {
    const symbol = { bytes: "B", seconds: "s", bandwidth: "bit/s" }[unit];
    if (unit === "fraction") return +(100 * value).toPrecision(4) + "%";
    if (!symbol) {
        if (Number.isInteger(value) && Math.abs(value) < 1e7) return String(value);
        return Math.abs(value) < 1e-3 || Math.abs(value) >= 1e7 ? value.toExponential(1) : String(+value.toPrecision(4));
    }
    const [least, most] = unit === "seconds" ? [-3, 0] : [0, 4];
    const step = value > 0 ? Math.min(most, Math.max(least, Math.floor(Math.log10(value) / 3))) : 0;
    return `${+(value / 1000 ** step).toPrecision(3)} ${["n", "µ", "m", "", "k", "M", "G", "T"][step + 3]}${symbol}`;
}

// A logarithmic axis is drawn as a linear one of exponents.
const placed = (axis, value) => axis.logarithmic ? Math.log10(value) : value;
const valueAt = (axis, place) => axis.logarithmic ? 10 ** place : place;
const pixelOf = (graph, panel, x, y) => graph.toDomCoords(placed(panel.x, x), placed(panel.y, y));

// dygraphs takes one column of x, so a curve is null where only others have points.
function rowsOf(panel) {
    const rows = new Map();
    panel.curves.forEach((curve, index) => curve.x.forEach((x, point) => {
        if (!rows.has(x)) rows.set(x, [placed(panel.x, x), ...panel.curves.map(() => null)]);
        rows.get(x)[index + 1] = [curve.low, curve.mean, curve.high].map((values) => placed(panel.y, values[point]));
    }));
    return [...rows.values()].sort((a, b) => a[0] - b[0]);
}

function ticksOf(axis, from, to, room) {
    const count = Math.max(room, 2);
    let values = [];
    if (axis.logarithmic && to - from >= 1) {
        const stride = Math.ceil((to - from) / count);
        for (let power = Math.floor(from); power <= to; power += stride) {
            values.push(10 ** power, ...(2 * (to - from) < count ? [3 * 10 ** power] : []));
        }
    } else {
        const [low, high] = [valueAt(axis, from), valueAt(axis, to)];
        const power = 10 ** Math.floor(Math.log10((high - low) / count));
        const step = power * [1, 2, 5, 10].find((factor) => factor * power * count >= high - low);
        for (let tick = Math.ceil(low / step); tick * step <= high; tick++) values.push(tick * step);
    }
    return values.map((value) => ({ v: placed(axis, value), label: inUnit(value, axis.unit) }));
}

function stroke(context, colour, dashes, points) {
    context.save();
    context.strokeStyle = colour;
    context.lineWidth = 1;
    context.setLineDash(dashes ?? []);
    context.beginPath();
    points.forEach((point) => context.lineTo(...point));
    context.stroke();
    context.restore();
}

function drawMarks(context, area, graph, panel, pens) {
    context.save();
    context.beginPath();
    context.rect(area.x, area.y, area.w, area.h);
    context.clip();
    stroke(context, MUTED, null, panel.guide.x.map((x, point) => pixelOf(graph, panel, x, panel.guide.mean[point])));
    if (panel.x_mark) {
        const x = graph.toDomXCoord(placed(panel.x, panel.x_mark.value));
        stroke(context, MUTED, MARK_DASHES.upright, [[x, area.y], [x, area.y + area.h]]);
    }
    if (panel.y_mark) {
        const y = graph.toDomYCoord(placed(panel.y, panel.y_mark.value));
        stroke(context, MUTED, MARK_DASHES.level, [[area.x, y], [area.x + area.w, y]]);
    }
    panel.curves.filter((curve, index) => curve.x.length && graph.visibility()[index]).forEach((curve) => {
        const { colour, shape } = pens[panel.curves.indexOf(curve)];
        const [x, y] = pixelOf(graph, panel, curve.x.at(-1), curve.mean.at(-1));
        if (panel.style === "points") {
            stroke(context, colour, null, [curve.low[0], curve.high[0]].map((end) => pixelOf(graph, panel, curve.x[0], end)));
            context.fillStyle = colour;
            context.fill(new Path2D(`M${x} ${y}${shape}`));
        } else if (curve.diverged) {
            [-6, 6].forEach((side) => stroke(context, colour, null, [[x - 6, y - side], [x + 6, y + side]]));
        }
    });
    context.restore();
}

function axisOptions(axis, room) {
    return {
        ticker: (from, to, pixels) => ticksOf(axis, from, to, Math.floor(pixels / room)),
        axisLabelWidth: 66,
        gridLineColor: "#d0d0d0",
    };
}

// The curve whose nearest point lies nearest the pointer.
function readingAt(graph, panel, labels, event) {
    const [x, y] = graph.eventToDomCoords(event);
    let best = { distance: Infinity, text: "" };
    panel.curves.forEach((curve, index) => curve.x.forEach((along, point) => {
        const [ownX, ownY] = pixelOf(graph, panel, along, curve.mean[point]);
        const distance = Math.hypot(ownX - x, ownY - y);
        if (distance < best.distance && graph.visibility()[index]) {
            const text = `${labels[index]}: ${inUnit(curve.mean[point], panel.y.unit)} at ${inUnit(along, panel.x.unit)}`;
            best = { distance, text, index, along };
        }
    }));
    return best;
}

function drawPanel(parent, panel, labels, pens) {
    const box = add(parent, "div", "panel");
    const plot = add(box, "div", "plot");
    const reading = add(box, "div", "reading");
    const rows = rowsOf(panel);
    if (rows.length === 0) {
        box.remove();
        return null;
    }
    const names = panel.curves.map((_, index) => `curve ${index}`);
    const graph = new Dygraph(plot, rows, {
        labels: ["x", ...names],
        series: Object.fromEntries(names.map((name, index) => [name, { color: pens[index].colour, strokePattern: pens[index].dashes }])),
        title: escaped(panel.title),
        xlabel: escaped(panel.x.title),
        ylabel: escaped(panel.y.title),
        axes: { x: axisOptions(panel.x, 55), y: axisOptions(panel.y, 40) },
        customBars: true,
        connectSeparatedPoints: true,
        strokeWidth: panel.style === "points" ? 0 : 2,
        xRangePad: 12,
        yRangePad: 12,
        legend: "never",
        underlayCallback: (context, area, drawn) => drawMarks(context, area, drawn, panel, pens),
    });
    plot.addEventListener("mousemove", (event) => {
        const nearest = readingAt(graph, panel, labels, event);
        reading.textContent = nearest.text;
        graph.setSelection(nearest.text ? graph.getRowForX(placed(panel.x, nearest.along)) : false);
    });
    plot.addEventListener("mouseleave", () => { reading.textContent = ""; });
    box.graph = graph;
    return graph;
}

function addSample(parent, colour, dashes, width, point) {
    const shape = point ? `<path d="M15 6${point}" fill="${colour}"/>`
        : `<path d="M0 6H30" stroke="${colour}" stroke-width="${width}" stroke-dasharray="${(dashes ?? []).join(" ")}"/>`;
    parent.insertAdjacentHTML("beforeend", `<svg width="30" height="12">${shape}</svg>`);
}

function drawFigure(element) {
    const figure = JSON.parse(element.querySelector("script").textContent);
    const areDistinct = new Set(figure.pens.map((pen) => pen % 8)).size === figure.pens.length;
    const pens = figure.pens.map((pen, index) => penOf(areDistinct ? pen : index));
    const panels = add(element, "div", "panels");
    const graphs = figure.panels.map((panel) => drawPanel(panels, panel, figure.labels, pens)).filter(Boolean);
    graphs.forEach((graph) => graph.resize());
    const legend = add(element, "div", "legend");
    figure.labels.forEach((label, index) => {
        const entry = add(legend, "label", "");
        const tick = Object.assign(add(entry, "input", ""), { type: "checkbox", checked: true });
        tick.addEventListener("change", () => graphs.forEach((graph) => graph.setVisibility(index, tick.checked)));
        addSample(entry, pens[index].colour, pens[index].dashes, 2, figure.panels[0].style === "points" && pens[index].shape);
        entry.append(label);
    });
    for (const mark of figure.marks) {
        const entry = add(legend, "span", "", mark.kind === "diverged" ? "✕ " : "");
        if (mark.kind !== "diverged") addSample(entry, MUTED, MARK_DASHES[mark.kind], 1, false);
        entry.append(mark.label);
    }
    add(element, "figcaption", "note", [...figure.caption, "Point to read, drag to zoom, and double-click to see all."].join(" "));
}

document.querySelectorAll("figure").forEach(drawFigure);
