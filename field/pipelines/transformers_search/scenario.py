from scenarios import Scenario, Stage


def make_data(project):
    project.path("documents/bread.txt").write_text("Let the dough rise overnight, then bake it for forty minutes.")
    project.path("documents/ferries.txt").write_text("The first ferry sails at seven, and the last at midnight.")
    project.path("documents/taxes.txt").write_text("Returns are due at the end of April.")


def edit_a_document(project):
    project.path("documents/taxes.txt").write_text("Ships pay a harbour fee before they depart.")


SCENARIO = Scenario(
    [
        Stage("new", make_data, {"embedding", "report"}),
        Stage("document_edited", edit_a_document, {"embedding", "report"}),
    ],
    needs=("torch",),
    options=("-j", "1"),
)
