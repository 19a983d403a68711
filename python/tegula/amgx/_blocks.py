"""What changes for a matrix of blocks, which the solvers see as one of scalars."""

import json

from ..amg._checking import Settings


def adapted(config: Settings, block: int) -> tuple[str, list[str]]:
    """The JSON of a configuration that suits blocks of this size, and a note on each change."""
    if block == 1:
        return json.dumps(config), []
    notes = ["the matrix has blocks, but relaxations invert none, and a residual has one norm for all components"]

    def adapt(part: Settings) -> Settings:
        # Dividing by the diagonal alone diverges for many systems that dividing by the diagonal blocks would smooth.
        if part.get("variant") == "jacobi":
            notes.append("BLOCK_JACOBI is replaced by JACOBI_L1 for a matrix of blocks")
            return part | {"variant": "l1_jacobi"}
        if part.get("kind") in ("classical", "pairwise"):
            notes.append("the coarsening is replaced by smoothed aggregation, which keeps each block together")
            return {"kind": "smoothed"}
        return part

    text = json.dumps(json.loads(json.dumps(config), object_hook=adapt))
    return text, list(dict.fromkeys(notes))
