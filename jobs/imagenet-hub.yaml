# The sweep of Hirth and Hanika on seven published models from the Hugging Face Hub.
# docs/methods/paper.md has its results.
#
#   conceptviews run jobs/imagenet-hub.yaml --out sweep [--server URL]
kind: analyze
# Images in folders named by WordNet id. Our run had one image of each of the 1,000 classes.
data: data/imagenet-1000.zip
models:
  - {source: "hf:timm/vgg16.tv_in1k", name: VGG-16}
  - {source: "hf:timm/efficientnet_b0.ra_in1k", name: EfficientNet-B0}
  - {source: "hf:timm/mobilenetv3_small_100.lamb_in1k", name: MobileNetV3}
  - {source: "hf:timm/resnet18.a1_in1k", name: ResNet-18}
  - {source: "hf:timm/resnet50.a1_in1k", name: ResNet-50}
  - {source: "hf:microsoft/resnet-50", name: ResNet-50-microsoft}
  - {source: "hf:google/vit-base-patch16-224", name: ViT-B-16}
scaling: {scale: dichotomic}
heat_maps: 0
