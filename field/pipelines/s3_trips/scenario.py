from scenarios import Scenario, Stage


def client(project):
    import boto3

    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    return boto3.client("s3", "us-east-1", endpoint_url=project.env["AWS_ENDPOINT_URL"], **keys)


def put(**tables):
    def upload(project):
        for name, text in tables.items():
            client(project).put_object(Bucket=project.env["BUCKET"], Key=f"{name}.csv", Body=text)

    return upload


def priced(project):
    return client(project).get_object(Bucket=project.env["BUCKET"], Key="priced.csv")["Body"].read()


SCENARIO = Scenario(
    [
        Stage("new", put(fares="zone,fare\na,2\nb,3", trips="zone,km\na,10\nb,4"), {"fares", "trips", "report"}),
        Stage("sensed_object_edited", put(fares="zone,fare\na,2\nb,5"), {"fares", "report"}),
        Stage("other_object_edited", put(trips="zone,km\na,10\nb,9"), {"trips", "report"}),
    ],
    unshared={"report"},
    left_behind=priced,
    needs=("s3",),
)
