"""Save fitted estimators and their predictions under the number of the installed scikit-learn."""

from pathlib import Path
from zipfile import ZIP_DEFLATED

import numpy as np
import sklearn
from sklearn import ensemble, linear_model, neighbors, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skops import io

x = np.random.default_rng(0).normal(size=(30, 3))
y = np.digitize(x[:, 0] + x[:, 1], [-0.5, 0.5])
estimators = [
    tree.DecisionTreeClassifier(),
    tree.ExtraTreeRegressor(),
    make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(2)),
    ensemble.ExtraTreesRegressor(2),
    ensemble.GradientBoostingClassifier(n_estimators=1),
    ensemble.GradientBoostingRegressor(n_estimators=2),
    ensemble.HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=3),
    ensemble.AdaBoostClassifier(n_estimators=2),
    ensemble.BaggingRegressor(n_estimators=2, max_features=2),
    CalibratedClassifierCV(tree.DecisionTreeClassifier(), cv=2),
    CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2, method="isotonic"),
    linear_model.LogisticRegression(),
    linear_model.Ridge(),
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsRegressor(algorithm="ball_tree"),
    svm.SVC(),
    MLPClassifier(3, max_iter=2),
]
asked = x[:8] + 0.3
saved = [(each.fit(x, y), getattr(each, "predict_proba", each.predict)(asked)) for each in estimators]
two_classes = CalibratedClassifierCV(neighbors.KNeighborsClassifier(), cv=2).fit(x, y > 0)
saved.append((two_classes, two_classes.predict_proba(asked)))
release = ".".join(sklearn.__version__.split(".")[:2])
io.dump((asked, saved), Path(__file__).with_name(f"{release}.skops"), compression=ZIP_DEFLATED)
