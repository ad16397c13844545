"""Plans."""


async def train_job(job, plan):
    raise NotImplementedError


async def predict_job(job, plan):
    raise NotImplementedError


async def evaluate_job(job, plan):
    raise NotImplementedError
