"""The TensorFlow operations that only compute. Others read, write and send files."""

import re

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


def only_computes(operation: str) -> bool:
    return operation in _NUMERIC or bool(_FAMILIES.fullmatch(operation))
