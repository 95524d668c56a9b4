"""An asset's model of normal: rows in, scores and findings out. No other part of `monitor` knows the detector."""

from streamer.monitor.model.asset_model import AssetModel, SavedModel

__all__ = ["AssetModel", "SavedModel"]
