"""Plans."""


async def lattice_job(job, plan):
    raise NotImplementedError
