"""A TensorFlow function as one flat graph, with its smaller variables as constants.

Constants let TensorFlow fold batch normalisation into convolutions. But it holds some twenty
copies of each, 8 GB for a ViT, so the large variables stay as they are. Its converter offers that
choice only through private functions, which this module alone uses.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from tensorflow.python.framework import convert_to_constants as converter

from conceptviews_shared.errors import BadInput

CONSTANT_BYTES = 48 * 2**20


class Frozen:
    def __init__(self, function: Any, name: str) -> None:
        by_handle = {id(variable.handle): variable for variable in function.variables}
        self.variables = {
            inner.name: by_handle[id(outer)]
            for outer, inner in function.graph.captures
            if id(outer) in by_handle
        }
        """By the tensor that stands for each in `graph`."""
        data = converter._FunctionConverterDataInEager(
            function,
            lower_control_flow=False,
            aggressive_inlining=False,
            variable_names_denylist={each.partition(":")[0] for each in self._large()},
        )
        if any(node.op.startswith("Assign") for node in data.graph_def.node):
            raise BadInput(
                f"{name}: it changes its own state as it predicts, so an object has no one view. "
                "Keras exports augmentation layers switched on: give the .keras file, or export "
                "keras.Model(x, model(x, training=False)) for x = keras.Input(SHAPE)"
            )
        self._function = converter._construct_concrete_function(
            function, *converter._replace_variables_by_constants(data)
        )
        self.graph = self._function.graph
        self.input, *self._kept = self._function.inputs
        self.outputs = [tensor.name for tensor in self._function.outputs]

    def _large(self) -> list[str]:
        sizes = {name: v.shape.num_elements() * v.dtype.size for name, v in self.variables.items()}
        names = sorted(sizes, key=sizes.__getitem__)
        totals = accumulate(sizes[name] for name in names)
        return [name for name, total in zip(names, totals, strict=True) if total > CONSTANT_BYTES]

    def part(self, inputs: Sequence[Any], outputs: Sequence[str]) -> Callable[..., Any]:
        """The function from these tensors to those."""
        pruned = self._function.prune([*inputs, *self._kept], list(outputs))
        variables = [self.variables[tensor.name] for tensor in self._kept]
        return lambda *values: pruned(*values, *(variable.handle for variable in variables))
