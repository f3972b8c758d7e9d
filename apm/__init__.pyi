from .estimators.auto.classifier import AutoMarketClassifier as AutoMarketClassifier
from .estimators.auto.regressor import AutoMarketRegressor as AutoMarketRegressor
from .estimators.feature_extractor import FeatureExtractor as FeatureExtractor
from .estimators.forest import ForestClassifier as ForestClassifier
from .estimators.forest import ForestRegressor as ForestRegressor
from .estimators.inspection.displays import EpochCurveDisplay as EpochCurveDisplay
from .estimators.inspection.displays import ReliabilityDisplay as ReliabilityDisplay
from .estimators.inspection.importance import column_importances as column_importances
from .estimators.market.classifier import MarketClassifier as MarketClassifier
from .estimators.market.price import equilibrium_price as equilibrium_price
from .estimators.market.regressor import MarketRegressor as MarketRegressor
from .estimators.market.specialist import Specialist as Specialist
from .estimators.voting.classifier import WeightedVoteClassifier as WeightedVoteClassifier
from .persistence.model_file import load as load
from .persistence.model_file import save as save
from .preprocessing.table_encoder import TableEncoder as TableEncoder
from .studies.results import read_study as read_study
from .studies.run import run_study as run_study

__version__: str
