from . import stats as stats
from .data.reading import read_table as read_table
from .data.roles.questions import OpenQuestions as OpenQuestions
from .errors import FitError as FitError
from .errors import InputError as InputError
from .evaluation.comparison.compare import compare as compare
from .evaluation.comparison.result import Comparison as Comparison
from .evaluation.comparison.saved_predictions import compare_predictions as compare_predictions
from .evaluation.comparison.saved_scores import compare_scores as compare_scores
from .evaluation.development.develop import develop as develop
from .evaluation.development.result import Development as Development
from .evaluation.logistic import analyse_logistic as analyse_logistic
from .evaluation.mlp import analyse_mlp as analyse_mlp
from .findings import Finding as Finding
from .models.catalog import Model as Model
from .models.logistic import IRLSLogisticRegression as IRLSLogisticRegression
from .models.nets import DenseClassifier as DenseClassifier
from .models.nets import VariableBiasClassifier as VariableBiasClassifier
from .models.nets import VariableWeightClassifier as VariableWeightClassifier
from .models.nets.layers import VariableBiasLayer as VariableBiasLayer
from .models.nets.layers import VariableWeightLayer as VariableWeightLayer
from .models.penalised import PenalisedLogisticRegression as PenalisedLogisticRegression
from .models.spss_mlp import SPSSMLPClassifier as SPSSMLPClassifier
from .models.stored.model import FinalModel as FinalModel
from .models.stored.model import load_model as load_model
from .stats.metrics import Metric as Metric

__version__: str
