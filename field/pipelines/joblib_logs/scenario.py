from scenarios import Scenario, Stage


def log(name, text):
    return lambda project: project.path(f"logs/{name}.log").write_text(text)


SCENARIO = Scenario(
    [
        Stage("new", log("web", "INFO started\nERROR timeout\nERROR timeout\n"), {"errors", "report"}),
        Stage("log_added", log("mail", "ERROR refused\n"), {"errors", "report"}),
        Stage("log_edited", log("mail", "ERROR timeout\n"), {"errors", "report"}),
    ]
)
