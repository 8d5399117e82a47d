"""The optional groups of requirements, for messages that say what to install."""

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


def how_to_install(extra: str) -> str:
    return f"install the extra `{extra}` (pip install '.[{extra}]', or for scripts/run set PSD_EXTRAS={extra})"


def explain_missing(error: ImportError) -> str:
    module = (error.name or "").partition(".")[0]
    cures = (how_to_install(extra) for extra, modules in EXTRAS.items() if module in modules)
    return f"{error}; {next(cures, 'install requirements/runtime.txt')}"
