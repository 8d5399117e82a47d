"""The optional groups of requirements, for messages that say what to install."""

import sys

# The modules that each file in requirements/ brings, as far as this package imports them.
EXTRAS = {
    "torch": ("torch", "timm", "onnxscript"),
    "train": ("accelerate", "h5py", "tensorboard"),
    "bench": ("transformers",),
    "eval": ("jinja2", "matplotlib"),
    "slam": ("evo",),
    "orbslam": ("pyorbslam3",),
    "map": ("open3d",),
    "calibrate": ("pycolmap",),
    "render": ("mitsuba", "drjit", "pyoidn"),
}
# Where a library lags behind Python: the newest version for which it was known to have a build.
NEWEST_PYTHON = {"orbslam": (3, 13), "map": (3, 14), "slam": (3, 14), "calibrate": (3, 14), "train": (3, 14)}


def how_to_install(extra: str) -> str:
    cure = f"install the extra `{extra}` (pip install '.[{extra}]', or for scripts/run set PSD_EXTRAS={extra})"
    major, minor = NEWEST_PYTHON.get(extra, sys.version_info[:2])
    if sys.version_info[:2] > (major, minor):
        return f"{cure}; it may have no build for this Python, so use Python {major}.{minor}"
    return cure


def explain_missing(error: ImportError) -> str:
    module = (error.name or "").partition(".")[0]
    cures = (how_to_install(extra) for extra, modules in EXTRAS.items() if module in modules)
    return f"{error}; {next(cures, 'install requirements/runtime.txt')}"
