"""The `DecisionTree` and `RandomForest` estimators."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

import oddsmith._oddsmith as core
from oddsmith._base.classifier import Classifier
from oddsmith._base.training import TrainingSet
from oddsmith._models.trees.arrays import TreeArrays
from oddsmith._models.trees.calibration import SLOPE_COUNT, fit_calibration
from oddsmith._models.trees.fit import NO_INFINITY, ForestFit, PruningPath, TreeFit, TreesFit
from oddsmith._models.trees.text import format_tree
from oddsmith._utils.parameters import (
    check_boolean,
    check_choice,
    check_integer,
    check_number,
    draw_seed,
)
from oddsmith._utils.progress import track_progress
from oddsmith.errors import DataError

Criterion = Literal["gini", "entropy"]
CRITERIA = {"gini": core.Criterion.GINI, "entropy": core.Criterion.ENTROPY}

# Levels times classes. A node has a float64 sum for each pair: 512 MB at this limit.
MAX_LEVEL_CLASS_PAIRS = 1 << 26
# Rejects a mistyped `n_estimators` before it exhausts the memory.
MAX_TREE_COUNT = 1_000_000
# Keeps the total weight of a leaf finite.
MAX_SMOOTHING = 1e300

FitT = TypeVar("FitT", bound=TreesFit)


class GrowthOptions(NamedTuple):
    """The validated options that apply to each tree."""

    class_count: int
    is_categorical: list[bool]
    criterion: core.Criterion
    max_depth: int
    min_leaf_rows: int


class TreeClassifier(Classifier[FitT], Generic[FitT]):
    """The base class of `DecisionTree` and `RandomForest`."""

    _allows_nan = True
    criterion: Criterion
    max_depth: int | None
    min_samples_leaf: int
    smoothing: float

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's fraction of the impurity decrease. It favors high-cardinality features."""
        fit = self._fitted
        return core.compute_feature_importances(fit.trees, feature_count=fit.feature_count)

    def _make_growth_options(self, training: TrainingSet) -> GrowthOptions:
        """Validate the numbers of classes and levels, and the parameters of the base class."""
        training.check_class_count()
        table = training.table
        class_count = len(training.class_weights)
        for column, levels in table.levels.items():
            if len(levels) * class_count > MAX_LEVEL_CLASS_PAIRS:
                raise DataError(
                    f"{table.format_label(column)} has {len(levels):,} levels, but the maximum for "
                    f"{class_count:,} classes is {MAX_LEVEL_CLASS_PAIRS // class_count:,}. "
                    "Drop the column."
                )
        check_number("smoothing", self.smoothing, 0, MAX_SMOOTHING)
        max_depth = table.row_count if self.max_depth is None else self.max_depth
        return GrowthOptions(
            class_count=class_count,
            is_categorical=[column in table.levels for column in range(table.column_count)],
            criterion=CRITERIA[check_choice("criterion", self.criterion, *CRITERIA)],
            max_depth=min(check_integer("max_depth", max_depth), table.row_count),
            min_leaf_rows=min(
                check_integer("min_samples_leaf", self.min_samples_leaf), table.row_count
            ),
        )


class DecisionTree(TreeClassifier[TreeFit]):
    """Classify with a tree of exact splits, grown until its leaves are pure or a limit applies.

    A numeric feature is split midway between two float64 values, and a text or categorical feature
    by a subset of its levels. NaN goes to the side that gives the lower impurity. A value that a
    split did not see in training, whether NaN or a level, goes to the child with more weight.

    Parameters
    ----------
    criterion : {"gini", "entropy"}, default "gini"
        The impurity measure that each split minimizes. Entropy is in bits.
    max_depth : int or None, default None
        The maximum number of splits between the root and a leaf. None sets no limit.
    min_samples_leaf : int, default 1
        The minimum number of rows in a leaf, whatever their weights.
    ccp_alpha : float, default 0.0
        The cost per leaf of minimal cost-complexity pruning. A subtree is pruned if it lowers the
        weighted mean impurity by at most this much for each leaf that it adds. 0 disables pruning.
    smoothing : float, default 0.0
        A weight added to each leaf, which then predicts
        ``(class weight + smoothing * class frequency) / (leaf weight + smoothing)``.
        A positive value avoids probabilities of 0 and 1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    n_features_in_ : int
        The number of features in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names in `fit`, if `X` had any.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the total decrease in impurity.

    References
    ----------
    Breiman, Friedman, Olshen and Stone (1984). Classification and Regression Trees.

    Examples
    --------
    >>> tree = od.DecisionTree().fit([[0], [1], [2], [3]], ["no", "no", "no", "yes"])
    >>> print(tree.to_text())
    all rows (n = 4)
    |  x0 <= 2.5 (n = 3): P(no) = 1
    |  x0 > 2.5 (n = 1): P(yes) = 1
    """

    def __init__(
        self,
        *,
        criterion: Criterion = "gini",
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        ccp_alpha: float = 0.0,
        smoothing: float = 0.0,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.ccp_alpha = ccp_alpha
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the tree, then prune it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training features. They may include NaN, and text or categorical columns.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default None
            Nonnegative row weights. A row of weight 0 is ignored. None gives equal weights.

        Returns
        -------
        self
            The fitted tree.

        Raises
        ------
        DataError
            If `X` contains infinity, there are too many classes or levels, or `X`, `y` or
            `sample_weight` is otherwise invalid.
        ValueError
            If a parameter is invalid.
        """
        ccp_alpha = check_number("ccp_alpha", self.ccp_alpha, 0)
        training = TrainingSet(self, X, y, sample_weight)
        with training.locate_invalid_values(NO_INFINITY):
            pruned = core.grow_tree(
                training.training_data, self._make_growth_options(training), ccp_alpha=ccp_alpha
            )
        class_weights = training.class_weights
        self._fit = TreeFit(
            *training.base_fit_fields,
            trees=TreeArrays.from_grown(pruned.trees),
            class_frequencies=class_weights / class_weights.sum(),
            smoothing=float(self.smoothing),
            pruning_path=PruningPath(np.array(pruned.ccp_alphas), np.array(pruned.leaf_counts)),
        )
        return self

    def pruning_path(self) -> PruningPath:
        """Return the cost-complexity pruning path of the unpruned tree.

        Returns
        -------
        PruningPath
            The values of `ccp_alpha` at which the tree shrinks, and its leaf count at each.

        Raises
        ------
        NotFittedError
            If the tree is not fitted.
        """
        return self._fitted.pruning_path

    def get_n_leaves(self) -> int:
        """Return the number of leaves.

        Returns
        -------
        int
            The number of leaves after pruning.

        Raises
        ------
        NotFittedError
            If the tree is not fitted.
        """
        return self._fitted.trees.count_leaves()

    def get_depth(self) -> int:
        """Return the depth of the tree.

        Returns
        -------
        int
            The maximum number of splits between the root and a leaf, after pruning.

        Raises
        ------
        NotFittedError
            If the tree is not fitted.
        """
        return self._fitted.trees.compute_depth()

    def to_text(self, max_depth: int | None = None) -> str:
        """Format the tree as indented text.

        Parameters
        ----------
        max_depth : int or None, default None
            The depth below which subtrees are shown as "...". None shows all nodes.

        Returns
        -------
        str
            A line for each node with its condition, its training weight `n`, and for a leaf the
            class probabilities.

        Raises
        ------
        NotFittedError
            If the tree is not fitted.
        ValueError
            If `max_depth` is not None or a positive integer.
        """
        depth_limit = math.inf if max_depth is None else check_integer("max_depth", max_depth)
        return format_tree(self._fitted, depth_limit)


class RandomForest(TreeClassifier[ForestFit]):
    """Classify with the mean of trees that are grown on bootstrap samples and random features.

    Features and leaves are treated as in `DecisionTree`. The forest is the same at any thread
    count. With unequal sample weights, the mean is calibrated to the weighted population on
    out-of-bag rows.

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees, up to 1,000,000.
    max_features : {"sqrt", "log2"}, int, float or None, default "sqrt"
        The number of features drawn at each node: that function of the feature count, a count, a
        fraction in (0, 1], or all for None. More are drawn while all are constant in the node.
    min_samples_leaf : int, default 1
        The minimum number of distinct rows in a leaf, whatever their weights.
    max_depth : int or None, default None
        The maximum number of splits between a root and a leaf. None sets no limit.
    criterion : {"gini", "entropy"}, default "gini"
        The impurity measure that each split minimizes.
    smoothing : float, default 0.0
        A weight added to each leaf, as in `DecisionTree`.
    oob : bool, default False
        Whether to compute `oob_proba_`.
    random_state : int, default 0
        The seed of the bootstrap samples and the feature draws.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    n_features_in_ : int
        The number of features in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names in `fit`, if `X` had any.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of a tree's decrease in impurity, averaged over the trees.
    oob_proba_ : ndarray of shape (n_samples, n_classes)
        The out-of-bag class probabilities of the training rows, if `oob=True`.

    References
    ----------
    Breiman (2001). Random forests. Machine Learning 45, 5-32.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> od.log_loss(y, od.RandomForest(oob=True).fit(X, y).oob_proba_) < 0.2
    True
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: Literal["sqrt", "log2"] | float | None = "sqrt",
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        criterion: Criterion = "gini",
        smoothing: float = 0.0,
        oob: bool = False,
        random_state: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.criterion = criterion
        self.smoothing = smoothing
        self.oob = oob
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees, and calibrate their mean if the sample weights require it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training features. They may include NaN, and text or categorical columns.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default None
            Sampling weights, or the frequencies of a table with a row for each combination of
            features and class. A row of weight 0 is ignored. None gives equal weights.

        Returns
        -------
        self
            The fitted forest.

        Raises
        ------
        DataError
            If `X` contains infinity, there are too many classes or levels, or `X`, `y` or
            `sample_weight` is otherwise invalid.
        ValueError
            If a parameter is invalid.
        """
        tree_count = check_integer("n_estimators", self.n_estimators, max_value=MAX_TREE_COUNT)
        has_out_of_bag = check_boolean("oob", self.oob)
        seed = draw_seed(self.random_state)
        training = TrainingSet(self, X, y, sample_weight)
        max_features = self._resolve_max_features(training.table.column_count)
        options = self._make_growth_options(training)
        class_count = options.class_count
        class_weights = training.class_weights
        features, class_indices, weights = training_data = training.training_data

        is_count_table = False
        factored_weights = None
        if weights is not None and core.has_unequal_weights(weights):
            is_count_table = core.is_count_table(training_data, class_count=class_count)
            if not is_count_table:
                factored_weights = core.factor_weights(
                    weights, class_indices=class_indices, class_count=class_count
                )
                training_data = features, class_indices, factored_weights.relative_weights
                class_weights = factored_weights.row_counts
        with training.locate_invalid_values(NO_INFINITY), track_progress("trees"):
            grown = core.grow_forest(
                training_data,
                options,
                tree_count=tree_count,
                max_features=max_features,
                seed=seed,
                is_count_table=is_count_table,
            )

        probabilities = None
        if has_out_of_bag:
            core.check_memory_limit(np.float64().itemsize * training.table.row_count * class_count)
            probabilities = np.empty((training.table.row_count, class_count))
        coefficients = None if factored_weights is None else np.zeros(SLOPE_COUNT + class_count)
        # Both arrays are computed from the packed trees, which the fit caches. It makes only its
        # views read-only, so the arrays can be filled afterward.
        fit = ForestFit(
            *training.base_fit_fields,
            trees=TreeArrays.from_grown(grown),
            class_frequencies=class_weights / class_weights.sum(),
            smoothing=float(self.smoothing),
            out_of_bag_probabilities=None if probabilities is None else probabilities.view(),
            calibration_coefficients=None if coefficients is None else coefficients.view(),
        )

        def compute_terms(row_indices: np.ndarray) -> np.ndarray:
            row_features = training.table.take_rows(row_indices)
            return fit.forest.compute_calibration_terms(
                training_data, seed=seed, row_indices=row_indices, features=row_features
            )

        if coefficients is not None and factored_weights is not None:
            with track_progress("calibration"):
                coefficients[:] = fit_calibration(
                    compute_terms, factored_weights, class_indices, seed
                )
        if probabilities is not None:
            with track_progress("out of bag"):
                model = fit.forest.make_out_of_bag_model(
                    training_data,
                    seed=seed,
                    is_count_table=is_count_table,
                    calibration=fit.get_calibration(),
                )
                core.Plan(model).write_values(features, probabilities, link=core.Link.PROBABILITIES)
        self._fit = fit
        return self

    @property
    def oob_proba_(self) -> np.ndarray:
        """Each training row's probabilities from the trees that did not draw it; NaN if all did."""
        if (probabilities := self._fitted.out_of_bag_probabilities) is None:
            raise AttributeError("oob_proba_ is available only after a fit with oob=True.")
        return probabilities

    def _resolve_max_features(self, feature_count: int) -> int:
        """Validate `max_features`, and convert it to a number of features."""
        value = self.max_features
        if value is None or isinstance(value, str):
            counts = {
                None: feature_count,
                "sqrt": math.isqrt(feature_count),
                "log2": feature_count.bit_length() - 1,
            }
            return max(counts[check_choice("max_features, if not a number,", value, *counts)], 1)
        if isinstance(value, Integral):
            return check_integer("max_features", value, max_value=feature_count)
        return max(int(check_number("max_features", value, 0, 1, "(]") * feature_count), 1)
