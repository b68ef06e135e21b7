"""Adds our own operators to a graph, and folds the steps around a product into it.

`Graph.recipes` remembers how each of their outputs was made. A later step makes the operator again
with that step in it, and `Graph.save` drops the earlier one if nothing else reads it.
"""

from dataclasses import dataclass, replace
from typing import Any

from onnxpipe.arrays import Array
from onnxpipe.graphs.graph import Graph
from onnxpipe.kernels.packing import DOMAIN, PANEL


@dataclass(frozen=True)
class Rows:
    """The rows of `x`, after a norm if there is one, times `factors` plus `offsets`."""

    x: str
    norm: int = 0
    epsilon: float = 0.0
    factors: Array | None = None
    offsets: Array | None = None

    @classmethod
    def of(cls, g: Graph, x: str) -> "Rows":
        """Describes a value as the norm that it comes from, or else as itself."""
        recipe = g.recipes.get(x)
        return recipe if isinstance(recipe, Rows) else cls(x)

    def times(self, factors: Array) -> "Rows":
        return replace(
            self,
            factors=factors if self.factors is None else self.factors * factors,
            offsets=None if self.offsets is None else self.offsets * factors,
        )

    def constants(self, g: Graph) -> list[str]:
        return ["" if each is None else g.constant(each) for each in (self.factors, self.offsets)]

    @property
    def settings(self) -> dict[str, Any]:
        return {"norm": self.norm, "epsilon": float(self.epsilon)}

    def add_to(self, g: Graph) -> str:
        """Adds the `Norm` operator, and returns its output."""
        g.recipes[y := g.op(f"{DOMAIN}.Norm", self.x, *self.constants(g), **self.settings)] = self
        return y


@dataclass(frozen=True)
class Product:
    """The `Linear` operator. It takes the steps of its attributes in their order here.

    Attributes:
        rows: The input.
        row_constants: What `rows.constants` gave.
        matrix: The weights, and their sums, scales and norms, from `packing`.
        width: The number of outputs.
        form: How `matrix` stores its weights, such as `packing.BYTES`.
        rotates: Whether each 32 inputs are multiplied by a Hadamard matrix, with no scale.
        nonnegative: Whether the inputs are rounded to 255 steps from 0, and not to 127 each way.
        bias: A constant with a value for each of the matrix's padded outputs.
        activation: A value of `packing.ACTIVATIONS`.
        gated: Whether the first half of the matrix's outputs is activated, and gates the second.
        residual: A value to add.
    """

    rows: Rows
    row_constants: list[str]
    matrix: list[str]
    width: int
    form: int
    rotates: bool = False
    nonnegative: bool = False
    bias: str = ""
    activation: int = 0
    gated: bool = False
    residual: str = ""

    def add_to(self, g: Graph) -> str:
        """Adds the operator, and returns its output."""
        inputs = (self.rows.x, *self.matrix, self.bias, *self.row_constants, self.residual)
        flags = ("width", "form", "rotates", "nonnegative", "activation", "gated")
        settings = {name: int(getattr(self, name)) for name in flags} | self.rows.settings
        g.recipes[y := g.op(f"{DOMAIN}.Linear", *inputs, **settings)] = self
        return y


def with_step(g: Graph, y: str, **step: Any) -> str | None:
    """Makes `y` again with a further step, or None if it is no product that can take it."""
    product = g.recipes.get(y)
    if not isinstance(product, Product) or product.residual:
        return None
    if product.activation and "residual" not in step:
        return None
    if step.get("gated"):
        if product.width % (2 * PANEL):
            return None
        step["width"] = product.width // 2
    return replace(product, **step).add_to(g)
