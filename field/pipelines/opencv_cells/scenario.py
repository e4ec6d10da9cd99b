import numpy as np
from scenarios import Scenario, Stage


def slides(**counts):
    def write(project):
        import cv2

        project.path("masks").mkdir(exist_ok=True)
        for name, count in counts.items():
            image = np.full((40, 200), 20, "uint8")
            for cell in range(count):
                cv2.circle(image, (20 + 30 * cell, 20), 8, 220, cv2.FILLED)
            cv2.imwrite(str(project.path(f"slides/{name}.png")), image)

    return write


SCENARIO = Scenario(
    [
        Stage("new", slides(a=2, b=3), {"cells", "report"}),
        Stage("slide_added", slides(c=1), {"cells", "report"}),
        Stage("mask_removed", lambda project: project.path("masks/a.png").unlink(), {"cells"}),
        Stage("slide_edited", slides(a=5), {"cells", "report"}),
    ],
    unshared={"cells"},
    left_behind=lambda project: {path.name: path.read_bytes() for path in project.path("masks").iterdir()},
)
