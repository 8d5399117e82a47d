"""The layout, object and mesh networks of Nie et al. (CVPR 2020), on a frozen encoder's features."""
