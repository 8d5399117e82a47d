"""Furniture for the tests of the renderer, which need no download."""

import io
import zipfile

import numpy as np
import trimesh
from PIL import Image

SIZES_CM = {"Chair": (45, 50, 90), "Sofa": (200, 90, 80), "Table": (120, 80, 75), "Vase": (12, 12, 25)}


def write_furniture(folder):
    """A library in Sweet Home 3D's format. Each model is a textured wedge that is lowest at its front."""
    catalogue = []
    wedge = trimesh.convex.convex_hull([[x, y, z] for x in (0, 1) for y, z in ((0, 0), (0, 1), (1, 0))])
    body = "".join(f"v {x} {y} {z}\nvt {x} {y}\n" for x, y, z in wedge.vertices)
    body += "".join("f " + " ".join(f"{corner}/{corner}" for corner in face + 1) + "\n" for face in wedge.faces)
    with zipfile.ZipFile(folder / "Small.sh3f", "w") as library:
        for number, (name, (width, depth, height)) in enumerate(3 * list(SIZES_CM.items()), 1):
            texture = io.BytesIO()
            Image.fromarray(np.random.default_rng(number).integers(0, 255, (16, 16, 3), np.uint8)).save(texture, "PNG")
            library.writestr(f"m{number}/skin.png", texture.getvalue())
            library.writestr(f"m{number}/m.mtl", "newmtl skin\nKd 1 1 1\nmap_Kd skin.png\n")
            library.writestr(f"m{number}/m{number}.obj", f"mtllib m.mtl\nusemtl skin\n{body}")
            entry = {
                "name": name,
                "model": f"/m{number}/m{number}.obj",
                "width": width,
                "depth": depth,
                "height": height,
            }
            catalogue += [f"{key}#{number}={value}" for key, value in (entry | {"creator": "Hôi"}).items()]
        library.writestr("PluginFurnitureCatalog.properties", "\r\n".join(catalogue).encode("latin-1"))
    return folder
