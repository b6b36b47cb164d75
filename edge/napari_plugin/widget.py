"""The Denoise panel."""

from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import Any

from magicgui import widgets
from napari import Viewer
from napari.layers import Image
from napari.qt.threading import GeneratorWorker, create_worker
from napari.utils.notifications import show_error, show_warning

from edge.compounding.windows import MOST_FRAMES
from edge.grain import MODEL_GRAIN
from edge.models import NAMED
from edge.napari_plugin.denoising import CleanLayer, LayerOptions, denoise_layer
from edge.napari_plugin.reader import INFO
from firmware_bridge.errors import UserError, explain

OWN_MODEL = "a file"
OWN_GRAIN = round(MODEL_GRAIN, 2)  # as the panel shows it
KEPT = ("axis_labels", "scale", "units", "translate", "rotate", "shear", "affine", "colormap", "gamma")


class DenoiseWidget(widgets.Container):
    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._worker: GeneratorWorker | None = None
        self.layer = widgets.create_widget(annotation=Image, name="layer")
        self.model = widgets.ComboBox(choices=[*NAMED, OWN_MODEL], name="model")
        self.file = widgets.FileEdit(
            filter="*.onnx *.plan *.fused", nullable=True, name="file", enabled=False
        )
        self.grain = widgets.FloatSpinBox(value=OWN_GRAIN, max=1, step=0.01, name="grain")
        self.grain.tooltip = "The share of speckle to keep: 0 is free of it, and 1 is the input"
        self.compound = widgets.SpinBox(value=1, min=1, max=MOST_FRAMES, name="compound")
        self.compound.tooltip = "How many neighbouring frames are averaged first: 1 is off"
        self.profile = widgets.FileEdit(filter="*.toml", nullable=True, name="profile")
        self.profile.tooltip = "A scanner profile, for pixels that are not log intensity from black to white"
        self.button = widgets.PushButton(text="Denoise")
        self.progress = widgets.ProgressBar(max=100, name="progress")
        settings = [self.layer, self.model, self.file, self.grain, self.compound, self.profile]
        super().__init__(widgets=[*settings, self.button, self.progress])
        self.model.changed.connect(lambda name: setattr(self.file, "enabled", name == OWN_MODEL))
        self.button.clicked.connect(self._start_or_stop)

    def _start_or_stop(self) -> None:
        if self._worker:
            self._worker.quit()
            return
        layer = self.layer.value
        try:
            _check_layer(layer)
            settings = self._settings()
        except UserError as error:
            show_error(explain(error))
            return
        signals = {
            "yielded": lambda share: setattr(self.progress, "value", round(100 * share)),
            "returned": partial(self._add, layer, Path(settings.engine or "").stem),
            "finished": self._rest,
        }
        self.button.text = "Stop"
        self._worker = create_worker(
            _result_or_refusal, layer.data, layer.metadata, settings, _connect=signals
        )

    def _settings(self) -> LayerOptions:
        engine = self.file.value if self.model.value == OWN_MODEL else self.model.value
        if not engine:
            raise UserError("Choose the model's file, or one of the shipped models.")
        grain = None if self.grain.value == OWN_GRAIN else self.grain.value
        return LayerOptions(engine, grain, self.compound.value, self.profile.value)

    def _add(self, layer: Image, model: str, result: CleanLayer | str) -> None:
        if isinstance(result, str):
            show_error(result)
            return
        for doubt in result.doubts:
            show_warning(doubt)
        info = result.metadata[INFO]
        compounded = f", {info.compound} frames" if info.compound > 1 else ""
        self._viewer.add_image(
            result.pixels,
            name=f"{layer.name} denoised ({model}, grain {info.grain:.2f}{compounded})",
            metadata=result.metadata,
            contrast_limits=layer.contrast_limits,
            rgb=False,
            **{name: getattr(layer, name) for name in KEPT},
        )

    def _rest(self) -> None:
        self._worker = None
        self.button.text = "Denoise"
        self.progress.value = 0


def _check_layer(layer: Image | None) -> None:
    if layer is None:
        raise UserError("There is no image layer to denoise. Open a scan first.")
    if layer.rgb:
        raise UserError("This layer is in colour. Right-click it, choose Split RGB, and denoise one channel.")
    if layer.multiscale:
        raise UserError("This layer is a pyramid. Add its finest level as a layer, and denoise that.")


def _result_or_refusal(
    data: Any, metadata: dict[str, Any], settings: LayerOptions
) -> Generator[float, None, CleanLayer | str]:
    """napari shows whatever a worker raises as a crash, with its traceback."""
    try:
        return (yield from denoise_layer(data, metadata, settings))
    except (UserError, OSError, MemoryError) as error:
        return explain(error)
