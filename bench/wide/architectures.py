"""The architectures of the wide benchmark, as plain data that export.py makes into files.

Every fourth architecture of a family is *held aside*: Frit is not tuned on it, and it runs only
when it is asked for. A new architecture goes at the end of its family, so that the others keep
their side.
"""

from typing import Any, NamedTuple

HELD_ASIDE_EVERY = 4


class Architecture(NamedTuple):
    #: The function of export.py that builds the model.
    source: str
    #: What the source calls the model.
    name: str
    #: The shape of the input that is timed. Text models take tokens, and all others floats.
    shape: tuple[int, ...]
    #: The axes that stay open in the file.
    open_axes: tuple[int, ...]
    #: The changes to the source's default configuration.
    settings: dict[str, Any]


def _images(source: str, names: str, size: int = 224, **settings: Any) -> list[Architecture]:
    """Models that take images of any size."""
    shape = (1, 3, size, size)
    return [Architecture(source, name, shape, (0, 2, 3), settings) for name in names.split()]


def _squares(source: str, names: str, size: int = 224, **settings: Any) -> list[Architecture]:
    """Models whose weights or windows fix the image's size, which leaves only the batch open."""
    return [model._replace(open_axes=(0,)) for model in _images(source, names, size, **settings)]


def _text(names: str, **settings: Any) -> list[Architecture]:
    """The layers of a transformer are all alike, so three stand for any number."""
    settings = {"num_hidden_layers": 3, "vocab_size": 8192} | settings
    return [Architecture("text", name, (1, 128), (0, 1), settings) for name in names.split()]


def _causal(names: str, **settings: Any) -> list[Architecture]:
    return [model._replace(source="causal") for model in _text(names, use_cache=False, **settings)]


def _speech(names: str, **settings: Any) -> list[Architecture]:
    """Models that take two seconds of samples."""
    settings = {"num_hidden_layers": 2} | settings
    return [
        Architecture("transformers", name, (1, 32000), (0, 1), settings) for name in names.split()
    ]


def _one(
    source: str, name: str, shape: tuple[int, ...], open_axes: tuple[int, ...], **settings: Any
) -> list[Architecture]:
    return [Architecture(source, name, shape, open_axes, settings)]


_SMALL = {"hidden_size": 384, "num_attention_heads": 6, "intermediate_size": 1536}

FAMILIES: dict[str, list[Architecture]] = {
    "mobile": [
        *_images("torchvision", "mobilenet_v2 mobilenet_v3_small shufflenet_v2_x1_0 mnasnet1_0"),
        *_images("torchvision", "efficientnet_b0 squeezenet1_1"),
        *_images("timm", "mobilenetv4_conv_small rexnet_100 ghostnet_100 mixnet_s lcnet_100"),
        *_images("timm", "fbnetv3_b mobilenetv1_100 starnet_s1 fasternet_t0 repghostnet_100"),
    ],
    "convolutional": [
        *_images("torchvision", "resnet18 densenet121 resnext50_32x4d googlenet"),
        *_images("torchvision", "inception_v3 regnet_y_400mf"),
        *_images("timm", "convnext_atto dla34 tf_efficientnetv2_b0 res2net50_26w_4s resnest14d"),
        *_images("timm", "dpn68 hrnet_w18_small cs3darknet_m legacy_xception ese_vovnet19b_dw"),
        *_images("timm", "skresnet18 inception_next_atto hgnetv2_b0 convnextv2_atto"),
        *_one("torchvision", "s3d", (1, 3, 16, 224, 224), (0, 2)),
    ],
    "vision transformer": [
        *_squares("timm", "deit_tiny_patch16_224 swin_tiny_patch4_window7_224 levit_128s"),
        *_squares("timm", "pit_ti_224 efficientformerv2_s0 pvt_v2_b0 poolformer_s12"),
        *_squares("timm", "tiny_vit_5m_224 xcit_nano_12_p16_224 efficientvit_b0 resmlp_12_224"),
        *_squares("timm", "fastvit_t8 mobilevit_xs edgenext_xx_small", 256),
    ],
    "detection": [
        *_images("detector", "ssdlite320_mobilenet_v3_large retinanet_resnet50_fpn", 320),
        *_squares("queries", "RTDetrForObjectDetection", 320, decoder_layers=3),
        *_images("detector", "fcos_resnet50_fpn", 256),
        *_images("transformers", "DetrModel", 320, use_pretrained_backbone=False,
                 backbone="resnet18", encoder_layers=2, decoder_layers=2),
        *_squares("transformers", "YolosForObjectDetection", 320, num_hidden_layers=4,
                  hidden_size=192, num_attention_heads=3, intermediate_size=768),
    ],
    "segmentation": [
        *_images("segmenter", "lraspp_mobilenet_v3_large deeplabv3_mobilenet_v3_large", 384),
        *_images("transformers", "SegformerForSemanticSegmentation", 256, num_labels=19),
        *_images("segmenter", "fcn_resnet50", 160),
        *_images("layers", "unet", 192),
        *_squares("transformers", "GLPNForDepthEstimation", 256),
        *_squares("transformers", "MobileViTForSemanticSegmentation", 256, num_labels=21),
        *_squares("transformers", "DepthAnythingForDepthEstimation", 224),
    ],
    "super-resolution": [
        *_images("layers", "espcn", 256),
        *_squares("transformers", "Swin2SRForImageSuperResolution", 64, embed_dim=60,
                  depths=[2, 2], num_heads=[6, 6]),
        *_images("layers", "dense_residuals", 64),
        *_images("layers", "edsr", 96),
    ],
    "speech": [
        *_speech("Wav2Vec2Model WavLMModel"),
        *_speech("Wav2Vec2ConformerModel", **_SMALL),
        *_speech("SEWModel", **_SMALL),
        *_one("transformers", "ASTModel", (1, 256, 128), (0,), num_hidden_layers=2,
              max_length=256, **_SMALL),
        *_one("transformers", "SpeechT5HifiGan", (1, 24, 80), (0, 1)),
        *_one("layers", "separable_speech", (1, 64, 400), (0, 2)),
        *_one("transformers", "Wav2Vec2BertModel", (1, 100, 160), (0, 1), num_hidden_layers=2,
              **_SMALL),
    ],
    "text": [
        *_text("BertModel MPNetModel"),
        *_text("DebertaV2Model", relative_attention=True, position_buckets=256,
               pos_att_type=["p2c", "c2p"], **_SMALL),
        *_text("RoFormerModel", **_SMALL),
        *_text("AlbertModel", **_SMALL),
        *_text("MobileBertModel T5EncoderModel ConvBertModel SqueezeBertModel"),
        *_causal("GPT2Model"),
        *_causal("LlamaModel", num_key_value_heads=2, **_SMALL),
        *_text("BloomModel", use_cache=False, hidden_size=512, n_head=8),
    ],
    "recurrent": [
        *_one("layers", "lstm_stack", (1, 100, 256), (0, 1)),
        *_one("layers", "bidirectional_gru", (8, 50, 128), (0, 1)),
        *_one("layers", "crnn", (1, 1, 32, 256), (0, 3)),
        *_one("layers", "bidirectional_lstm", (16, 40, 300), (0, 1)),
    ],
}  # fmt: skip

ARCHITECTURES = {model.name: model for family in FAMILIES.values() for model in family}
FAMILY_OF = {model.name: name for name, family in FAMILIES.items() for model in family}
HELD_ASIDE = frozenset(
    model.name
    for family in FAMILIES.values()
    for model in family[HELD_ASIDE_EVERY - 1 :: HELD_ASIDE_EVERY]
)
