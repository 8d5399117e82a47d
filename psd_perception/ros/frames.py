"""The TF frames that the node adds."""


def upright_frame(namespace: str) -> str:
    """The camera with x forward and z up, which is how RViz expects a fixed frame."""
    return "_".join([*filter(None, namespace.split("/")), "upright"])
