"""Refusing Keras and TensorFlow files that could run code or touch files, before they are loaded.

Keras's own safe mode still builds any of its classes, and some of those open a path.
"""

import builtins
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from conceptviews.extraction.models.network import EXPORT_ADVICE, LoadOptions
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import MAX_RATIO, RATIO_APPLIES_FROM_BYTES

_FAMILIES = re.compile(
    r"CudnnRNN\w*|FakeQuant\w+|Matrix\w+|Optional\w+|StatelessRandom\w+|TensorList\w+|\w+Grad(V\d)?"
)
_NUMERIC = frozenset(
    """
    Abs Acos Add AddN AddV2 AdjustContrastv2 AdjustHue AdjustSaturation All Any ArgMax ArgMin Asin
    Assert AssignAddVariableOp AssignSubVariableOp AssignVariableOp Atan Atan2 AvgPool AvgPool3D
    BatchMatMul BatchMatMulV2 BatchMatMulV3 BatchToSpaceND BiasAdd Bitcast BroadcastArgs
    BroadcastGradientArgs BroadcastTo Case Cast Ceil CheckNumerics ClipByValue Complex ComplexAbs
    ConcatOffset ConcatV2 Const Conv Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D
    Conv3DBackpropInputV2 Cos Cosh CropAndResize Cumprod Cumsum DepthToSpace DepthwiseConv2dNative
    Dequantize DisableCopyOnRead DivNoNan DynamicStitch Einsum Elu EmptyTensorList EnsureShape Equal
    Erf Erfc Exp ExpandDims Expm1 ExtractImagePatches FFT FFT2D Fill Floor FloorDiv FloorMod
    FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 GatherNd GatherV2 Greater GreaterEqual HSVToRGB
    Identity IdentityN If Imag ImageProjectiveTransformV2 ImageProjectiveTransformV3
    InvertPermutation IsFinite IsInf IsNan L2Loss LeakyRelu Less LessEqual Log Log1p LogicalAnd
    LogicalNot LogicalOr LogSoftmax LRN MatMul Max Maximum MaxPool MaxPool3D
    MaxPoolV2 Mean Min Minimum MirrorPad Mod Mul MulNoNan Neg NoOp NotEqual OneHot OnesLike Pack Pad
    PadV2 PartitionedCall Placeholder PlaceholderWithDefault Pow Prod RandomStandardNormal
    RandomUniform RandomUniformInt Range Rank ReadVariableOp Real RealDiv Reciprocal Relu Relu6
    Reshape ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResourceGather
    ReverseSequence ReverseV2 RFFT RGBToHSV RngReadAndSkip Roll Round Rsqrt ScaleAndTranslate
    ScatterNd Select SelectV2 Selu Shape ShapeN Sigmoid Sign Sin Sinh Size Slice Softmax Softplus
    Softsign SpaceToBatchND SpaceToDepth Split SplitV Sqrt Square SquaredDifference Squeeze
    StatefulPartitionedCall StatelessCase StatelessIf StatelessShuffle StatelessWhile StopGradient
    StridedSlice Sub Sum Tan Tanh TensorScatterUpdate Tile TopKV2 Transpose TruncatedNormal Unpack
    VarHandleOp VarIsInitializedOp Where While ZerosLike
    """.split()  # noqa: SIM905
)
_CLASS_MODULES = re.compile(
    r"keras|(tf_)?keras\.(src\.)?(backend|constraints|dtype_policies|engine|initializers|layers"
    r"|legacy\.layers|losses|metrics|mixed_precision|models|ops|optimizers|quantizers|regularizers)(\.\w+)*"
    r"|keras_hub\.src\.(layers\.modeling|models)\.[\w.]+"
)
_APPLICATION_LAYERS = re.compile(
    r"(tf_)?keras\.src\.applications\.\w+\.(CustomScaleLayer|LayerScale|StochasticDepth)"
)
_CLASS_NAME = re.compile(r"[A-Z]\w*|__(bytes|ellipsis|keras_tensor|numpy|slice|tensor|tuple)__")
# These hold code, call methods by name, or take the path of a vocabulary or of another model.
_UNSAFE_CLASSES = re.compile(
    r"Lambda|TFSM|Torch|Jax|Flax|SKLearn|Method|Property|TypeSpec|CompositeTensor"
    r"|Lookup|Vectorization|Tokenizer|Preprocessor|Column|Features$|FeatureSpace"
)
_FUNCTION_MODULES = re.compile(
    r"builtins|(tf_)?keras\.(src\.)?(activations|losses|metrics)(\.\w+)*"
)
# What Keras 2 may apply as a layer of its own, as `preprocess_input` makes it do.
_TENSORFLOW_FUNCTIONS = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|__operators__)\.\w+|image\.resize|cast|clip_by_value|concat"
    r"|expand_dims|identity|pad|reshape|reverse|shape|split|squeeze|stack|tile|transpose|where)"
)


def only_computes(operation: str) -> bool:
    return operation in _NUMERIC or bool(_FAMILIES.fullmatch(operation))


def check_config(config: Any, options: LoadOptions) -> None:
    for entry in _entries(config):
        kind, module = str(entry["class_name"]), entry.get("module", "keras")
        arguments: Any = entry.get("config")
        name = str(arguments) if kind == "function" else kind
        if kind != "function" and not (options.trust or _is_stock(module, kind)):
            raise BadInput(
                f"{options.name}: it needs the code of {kind}, which is no stock Keras layer. "
                f"{EXPORT_ADVICE}"
            )
        # Keras also looks an object up by its registered name, `Name` or `package>Name`.
        if str(entry.get("registered_name") or name).rpartition(">")[2] not in (kind, name):
            options.refuse_untrusted(f"its {name} is registered under another name")
        if kind == "function":
            stock = _FUNCTION_MODULES.fullmatch(str(module)) and name.isidentifier()
            if not stock or hasattr(builtins, name):
                options.refuse_untrusted(f"it calls the function {module}.{name}")
        elif kind in ("TFOpLambda", "SlicingOpLambda"):
            if not _TENSORFLOW_FUNCTIONS.fullmatch(function := str(arguments["function"])):
                options.refuse_untrusted(f"it calls the function tf.{function}")
        elif kind == "TensorFlowOpLayer":
            if not only_computes(operation := arguments["node_def"]["op"]):
                options.refuse_untrusted(f"it uses the operation {operation}")
        elif _UNSAFE_CLASSES.search(kind) or not _CLASS_NAME.fullmatch(kind):
            options.refuse_untrusted(f"it has a {kind} layer")


def _is_stock(module: Any, kind: str) -> bool:
    # An `.h5` file gives no modules, and calls a user's registered class `package>Name`.
    return ">" not in kind and bool(
        _CLASS_MODULES.fullmatch(str(module)) or _APPLICATION_LAYERS.fullmatch(f"{module}.{kind}")
    )


def _entries(config: Any) -> Iterator[dict[str, Any]]:
    """Every serialised object, at any depth."""
    waiting = [config]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            if "class_name" in value:
                yield value
            waiting += reversed(value.values())
        elif isinstance(value, list):
            waiting += reversed(value)


def check_hdf5(path: Path, options: LoadOptions) -> None:
    """HDF5 has three ways to keep data in another file, and may declare more than it holds."""
    links: list[tuple[str, Any]] = []
    declared_bytes = 0
    with h5py.File(path, "r") as file:
        file.visititems_links(lambda name, link: links.append((name, link)))
        # Links first, since opening an item follows them.
        for name, link in links:
            if not isinstance(link, h5py.HardLink):
                options.refuse_untrusted(f"its entry {name} is a link")
        for name, _ in links:
            if isinstance(item := file[name], h5py.Dataset):
                if item.external or item.is_virtual:
                    options.refuse_untrusted(f"its entry {name} is kept in another file")
                declared_bytes += (item.size or 0) * item.dtype.itemsize
    if declared_bytes > max(RATIO_APPLIES_FROM_BYTES, MAX_RATIO * path.stat().st_size):
        raise BadInput(f"{options.name}: its weights unpack to over {MAX_RATIO} times its size")
