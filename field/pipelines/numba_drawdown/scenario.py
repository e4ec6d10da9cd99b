from scenarios import Scenario, Stage


def edit_the_kernel(old, new):
    return lambda project: project.replace("kernels.py", old, new)


SCENARIO = Scenario(
    [
        Stage("new", lambda project: None, {"prices", "report"}),
        Stage("data_edited", lambda project: project.replace("prices.csv", "91", "80"), {"prices", "report"}),
        Stage("kernel_edited", edit_the_kernel("1 - price / peak", "peak - price"), {"report"}),
        Stage("comment_added", edit_the_kernel("peak - price)", "peak - price)  # In euros."), set()),
    ]
)
