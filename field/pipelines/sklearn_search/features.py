from sklearn.base import BaseEstimator, TransformerMixin


class Clipper(TransformerMixin, BaseEstimator):
    def fit(self, frame, target=None):
        self.ceiling_ = frame.quantile(0.95)
        return self

    def transform(self, frame):
        return frame.clip(upper=self.ceiling_, axis="columns")
