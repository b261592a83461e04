from . import stats as stats
from .data.reading import read_table as read_table
from .errors import FitError as FitError
from .errors import InputError as InputError
from .evaluation.comparison import Comparison as Comparison
from .evaluation.methods import compare as compare
from .evaluation.saved_predictions import compare_predictions as compare_predictions
from .findings import Finding as Finding
from .models.layers import VariableBiasLayer as VariableBiasLayer
from .models.layers import VariableWeightLayer as VariableWeightLayer
from .models.logistic import IRLSLogisticRegression as IRLSLogisticRegression
from .models.nets import DenseClassifier as DenseClassifier
from .models.nets import VariableBiasClassifier as VariableBiasClassifier
from .models.nets import VariableWeightClassifier as VariableWeightClassifier
from .models.spss_mlp import SPSSMLPClassifier as SPSSMLPClassifier

__version__: str
