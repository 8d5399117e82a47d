"""Writes an evaluation as report.json and a self-contained report.html."""

import base64
import io
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from psd_perception.evaluation.glossary import GLOSSARY
from psd_perception.evaluation.result import EvaluationResult
from psd_perception.evaluation.verdict import headline_names, verdict
from psd_perception.files import write_atomically
from psd_perception.geometry.cloud import to_ply

FORMAT_VERSION = 1


def _in_order(figures: dict[str, float]) -> dict[str, float]:
    return {name: figures[name] for name in GLOSSARY if math.isfinite(figures.get(name, math.nan))}


def make_report(result: EvaluationResult, context: dict[str, Any], checks: list[dict[str, object]]) -> dict[str, Any]:
    by_distance = result.by_distance.figures()
    return {
        "format_version": FORMAT_VERSION,
        **context,
        "requirements": checks,
        "figures": _in_order(result.figures),
        "single_frame": _in_order(result.single_frame),
        "abs_rel_by_distance": {
            band: by_distance[band] for band in sorted(by_distance, key=lambda b: float(b.split()[0]))
        },
        "class_iou": result.class_iou,
        "class_precision": result.class_precision,
        "worst_frames": [{"name": name, "error": error} for error, name, _ in sorted(result.worst, reverse=True)],
        "skipped": result.skipped,
        "timeline": {
            name: [None if math.isnan(x) else round(x, 4) for x in xs] for name, xs in result.timeline.items()
        },
        "paths": result.paths,
    }


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _chart(draw: Callable[[Any], object], x_label: str, y_label: str, height: float = 2.8) -> str:
    figure = Figure((8, height), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    draw(axes)
    axes.grid(alpha=0.25)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return _data_uri("png", png.getvalue())


def _charts(report: dict[str, Any]) -> dict[str, str]:
    charts, timeline = {}, {name: np.array(values, float) for name, values in report["timeline"].items()}

    def over_time(**lines: str) -> Callable[[Any], object]:
        shown = {name: label for name, label in lines.items() if np.isfinite(timeline[name]).any()}
        return lambda axes: [axes.plot(timeline["seconds"], timeline[n], label=shown[n], linewidth=1) for n in shown]

    def paths(axes: Any) -> None:
        true = np.array(max((run["true"] for run in report["paths"].values()), key=len))
        centre = true.mean(0)
        plane = np.linalg.svd(true - centre, full_matrices=False)[2][:2].T
        axes.plot(*((true - centre) @ plane).T, "k--", label="true")
        for name, run in report["paths"].items():
            axes.plot(*((np.array(run["path"]) - centre) @ plane).T, label=name, linewidth=1)
        axes.set_aspect("equal", "datalim")

    if bands := report["abs_rel_by_distance"]:
        charts["Error by distance"] = _chart(
            lambda axes: axes.bar(list(bands), list(bands.values())), "true depth", "abs_rel"
        )
    if timeline:
        scales = over_time(
            single_frame_scale="single frames / true", scale="pipeline / true", correction="correction applied"
        )
        charts["Scale over time"] = _chart(scales, "seconds", "ratio")
        charts["Latency"] = _chart(over_time(latency_ms="image to depth, labels and points"), "seconds", "ms")
    if report["paths"]:
        charts["ORB-SLAM3's paths, in the plane of the true path"] = _chart(paths, "m", "m", height=5)
    return charts


def write_report(folder: Path, report: dict[str, Any], result: EvaluationResult) -> None:
    write_atomically(folder / "report.json", json.dumps(report, indent=1, allow_nan=False).encode())
    if result.map_cloud is not None:
        write_atomically(folder / "map.ply", to_ply(result.map_cloud))
    # Names come from the user's bag, and must stay text.
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
    worst = [(error, name, _data_uri("jpeg", jpeg)) for error, name, jpeg in sorted(result.worst, reverse=True)]
    summary = {"verdict": verdict(report["figures"]), "headlines": headline_names(report["figures"])}
    page = template.render(report=report, glossary=GLOSSARY, charts=_charts(report), worst=worst, **summary)
    write_atomically(folder / "report.html", page.encode(errors="replace"))
