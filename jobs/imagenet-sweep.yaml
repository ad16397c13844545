# The 24 ImageNet models of Hirth and Hanika, "Formal Conceptual Views in Neural Networks".
#
#   conceptviews run jobs/imagenet-sweep.yaml --out sweep [--server URL]
#
# Unlike the paper's scripts, this feeds each model as Keras specifies, so its figures will differ.
kind: analyze
# ImageNet's validation images, in folders named by WordNet id: a folder or archive relative to
# this file, or "bucket:PREFIX" for images that are already in the server's bucket.
data: imagenet/val
models:
  - keras:VGG16
  - keras:VGG19
  - keras:InceptionV3
  - keras:DenseNet121
  - keras:DenseNet169
  - keras:DenseNet201
  - keras:MobileNet
  - keras:MobileNetV2
  - keras:NASNetLarge
  - keras:NASNetMobile
  - keras:ResNet50
  - keras:ResNet101V2
  - keras:ResNet152V2
  - keras:ResNet50V2
  - keras:InceptionResNetV2
  - keras:Xception
  - keras:EfficientNetB0
  - keras:EfficientNetB1
  - keras:EfficientNetB2
  - keras:EfficientNetB3
  - keras:EfficientNetB4
  - keras:EfficientNetB5
  - keras:EfficientNetB6
  - keras:EfficientNetB7
