"""A SavedModel is a program, and TensorFlow has operations that read, write and send files."""

import re
from typing import Any

from conceptviews.extraction.models.network import Request

_NUMERIC = frozenset(
    """
    Abs Acos Add AddN AddV2 AdjustContrastv2 All Any ArgMax ArgMin Asin Assert AssignAddVariableOp
    AssignSubVariableOp AssignVariableOp Atan Atan2 AvgPool AvgPool3D BatchMatMul BatchMatMulV2
    BatchMatMulV3 BatchToSpaceND BiasAdd Bitcast BroadcastArgs BroadcastTo Case Cast Ceil
    CheckNumerics ClipByValue Complex ComplexAbs ConcatV2 Const Conv Conv2D Conv2DBackpropInput
    Conv3D Conv3DBackpropInputV2 Cos Cosh CropAndResize CudnnRNN CudnnRNNV3 Cumprod Cumsum
    DepthToSpace DepthwiseConv2dNative Dequantize DisableCopyOnRead DivNoNan Einsum Elu
    EmptyTensorList EnsureShape Equal Erf Erfc Exp ExpandDims Expm1 ExtractImagePatches
    FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel FFT FFT2D Fill
    Floor FloorDiv FloorMod FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 GatherNd GatherV2
    Greater GreaterEqual Identity IdentityN If Imag ImageProjectiveTransformV2
    ImageProjectiveTransformV3 IsFinite IsInf IsNan L2Loss LeakyRelu Less LessEqual Log Log1p
    LogicalAnd LogicalNot LogicalOr LogSoftmax LRN MatMul MatrixBandPart Max Maximum MaxPool
    MaxPool3D MaxPoolV2 Mean Min Minimum MirrorPad Mul MulNoNan Neg NoOp NotEqual OneHot OnesLike
    OptionalFromValue OptionalGetValue OptionalNone Pack Pad PadV2 PartitionedCall Placeholder
    PlaceholderWithDefault Pow Prod RandomStandardNormal RandomUniform RandomUniformInt Range Rank
    ReadVariableOp Real RealDiv Reciprocal Relu Relu6 Reshape ResizeArea ResizeBicubic
    ResizeBilinear ResizeNearestNeighbor ResourceGather ReverseSequence ReverseV2 RFFT
    RngReadAndSkip Roll Round Rsqrt ScaleAndTranslate ScatterNd Select SelectV2 Selu Shape ShapeN
    Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign SpaceToBatchND SpaceToDepth Split
    SplitV Sqrt Square SquaredDifference Squeeze StatefulPartitionedCall StatelessCase StatelessIf
    StatelessRandomGetAlg StatelessRandomGetKeyCounter StatelessRandomNormalV2
    StatelessRandomUniformIntV2 StatelessRandomUniformV2 StatelessWhile StopGradient StridedSlice
    Sub Sum Tan Tanh TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem
    TensorListStack TensorScatterUpdate Tile TopKV2 Transpose TruncatedNormal Unpack VarHandleOp
    VarIsInitializedOp Where While ZerosLike
    """.split()  # noqa: SIM905
)
# Every file has these two functions, which only TensorFlow 1's loader needs.
_CHECKPOINTING = re.compile(r"__inference__traced_(save|restore)_\d+")


def disarm(meta_graph: Any, request: Request) -> None:
    """Remove the functions that save and restore, and refuse all others that are not numeric."""
    if not meta_graph.HasField("object_graph_def"):
        request.refuse_untrusted("it is a TensorFlow 1 model, whose loading runs its own graph")
        return
    functions = meta_graph.graph_def.library.function
    for place in reversed(range(len(functions))):
        if _CHECKPOINTING.fullmatch(functions[place].signature.name):
            del functions[place]
    for function in functions:
        for node in function.node_def:
            if node.op not in _NUMERIC:
                request.refuse_untrusted(f"it uses the operation {node.op}")
