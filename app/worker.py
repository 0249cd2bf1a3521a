"""What a worker process runs. The server never imports this module, and so loads no training code."""

import gc
from multiprocessing.connection import Connection

from sqlalchemy.orm import configure_mappers

from app.explanations.inspection import explain_split, tabulate_pruning
from app.explanations.measuring import average_shap, permute, vary_feature
from app.jobs.worker import Task, run_tasks
from app.models.residuals import sample_residuals
from app.models.training import train
from app.searches.searching import search
from app.settings import Settings
from app.storage.database import Database
from engine.warmup import warm_up

TASKS: dict[str, Task] = {
    "train": train,
    "search": search,
    "splits": explain_split,
    "pruning": tabulate_pruning,
    "residuals": sample_residuals,
    "permutation": permute,
    "shap": average_shap,
    "dependence": vary_feature,
}


def main(pipe: Connection, settings: Settings) -> None:
    warm_up()
    configure_mappers()
    gc.freeze()  # or a full collection walks all of Numba's objects in the middle of a short job
    run_tasks(pipe, Database(settings.database_url), TASKS)
