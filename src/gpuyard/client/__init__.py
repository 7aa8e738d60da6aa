"""The Python client of a gpuyard hub.

>>> with Client() as hub:
...     container = hub.containers.run("pytorch/pytorch:latest", ["python", "train.py"], gpus=2)
...     print(hub.containers.wait_until_started(container).gpu_uuids)
"""

from gpuyard.client.alerts import Alert, AlertChannel
from gpuyard.client.backups import Backup, BackupStatus, RestoreStatus
from gpuyard.client.bookings import Booking, BookingPreview, FeedStatus, Occurrence
from gpuyard.client.builds import ImageSource, ListedOwnImage, OwnImage
from gpuyard.client.class_records import (
    Class,
    ClassFinding,
    Collection,
    Handout,
    Lesson,
    Notebook,
    Readiness,
    Student,
    Submission,
)
from gpuyard.client.classes import LessonOptions
from gpuyard.client.client import Client
from gpuyard.client.code import Code
from gpuyard.client.containers import App, Container, ContainerOptions, Mount, Pull
from gpuyard.client.errors import (
    AmbiguousName,
    BadSettings,
    BuildFailed,
    ContainerFailed,
    HubError,
    NotFound,
    Unreachable,
    UntrustedCertificate,
    WaitTimedOut,
)
from gpuyard.client.files import CopyProgress, File, FileError
from gpuyard.client.folders import Folder, FolderLack
from gpuyard.client.gpus import GpuStatistics, Process
from gpuyard.client.health import Checkup, Disk, DiskUser, Drill, Fault, Finding, Maintenance, Trouble
from gpuyard.client.history import Chart
from gpuyard.client.homes import Home, HomeMove
from gpuyard.client.hubs import Hub, Hubs
from gpuyard.client.images import CatalogueImage, DeletedCopy, FleetImage, ImageCopy, ImagePull, ServerPull
from gpuyard.client.load import Load, LoadSeries
from gpuyard.client.log import LogEntry
from gpuyard.client.mig import GpuMig, MigInstance, MigModeOutcome, MigOffer
from gpuyard.client.notices import Notice
from gpuyard.client.overview import Overview
from gpuyard.client.policies import FieldChange, Setting, SettingsApplied, SettingsChange
from gpuyard.client.pools import Pool, PoolSettings
from gpuyard.client.ports import Port, SharedPort
from gpuyard.client.power import (
    Bmc,
    BmcLogin,
    BmcTest,
    PowerOperation,
    PowerPreview,
    PowerSetup,
    PowerStarted,
    ServerPower,
    ServerSleep,
    WakeOnLan,
)
from gpuyard.client.previews import Offer, Preview
from gpuyard.client.projects import Project
from gpuyard.client.queue import GpuLine, QueueState, ServerLines, Span, Standing, Waiter
from gpuyard.client.registries import Registry
from gpuyard.client.results import LogMatch, LogMatches, Output, Outputs, TaskLog
from gpuyard.client.rosters import RosterColumn, RosterImported, RosterProblem, RosterUser
from gpuyard.client.schedules import Schedule
from gpuyard.client.servers import (
    ClearedImages,
    Docker,
    Gpu,
    Host,
    Image,
    LaggingAgent,
    Problem,
    Server,
    ServerBrief,
    ServerDetails,
    SparedImage,
)
from gpuyard.client.settings import Settings
from gpuyard.client.sign_in import CodeSheet, LdapUser, NoCode, SignInCode, SignInMethods, SignInSetup, TotpSecret
from gpuyard.client.ssh import SshAddress, SshKey
from gpuyard.client.sweeps import Sweep, SweepCounts
from gpuyard.client.task_file import TaskFile, read_task_file
from gpuyard.client.task_records import Advice, Run, Task, Used
from gpuyard.client.tasks import TaskOptions
from gpuyard.client.templates import Template
from gpuyard.client.terminals import Finished
from gpuyard.client.tokens import JoinToken, NewJoinToken, NewToken, Token
from gpuyard.client.usage import UsageDay, UsageFigures, UsageReport, UsageRow
from gpuyard.client.users import Me, User
from gpuyard.client.work import Work
from gpuyard.errors import GpuyardError
from gpuyard.task_file.errors import TaskFileError

__all__ = [
    "Advice",
    "Alert",
    "AlertChannel",
    "AmbiguousName",
    "App",
    "Backup",
    "BackupStatus",
    "BadSettings",
    "Bmc",
    "BmcLogin",
    "BmcTest",
    "Booking",
    "BookingPreview",
    "BuildFailed",
    "CatalogueImage",
    "Chart",
    "Checkup",
    "Class",
    "ClassFinding",
    "ClearedImages",
    "Client",
    "Code",
    "CodeSheet",
    "Collection",
    "Container",
    "ContainerFailed",
    "ContainerOptions",
    "CopyProgress",
    "DeletedCopy",
    "Disk",
    "DiskUser",
    "Docker",
    "Drill",
    "Fault",
    "FeedStatus",
    "FieldChange",
    "File",
    "FileError",
    "Finding",
    "Finished",
    "FleetImage",
    "Folder",
    "FolderLack",
    "Gpu",
    "GpuLine",
    "GpuMig",
    "GpuStatistics",
    "GpuyardError",
    "Handout",
    "Home",
    "HomeMove",
    "Host",
    "Hub",
    "HubError",
    "Hubs",
    "Image",
    "ImageCopy",
    "ImagePull",
    "ImageSource",
    "JoinToken",
    "LaggingAgent",
    "LdapUser",
    "Lesson",
    "LessonOptions",
    "ListedOwnImage",
    "Load",
    "LoadSeries",
    "LogEntry",
    "LogMatch",
    "LogMatches",
    "Maintenance",
    "Me",
    "MigInstance",
    "MigModeOutcome",
    "MigOffer",
    "Mount",
    "NewJoinToken",
    "NewToken",
    "NoCode",
    "NotFound",
    "Notebook",
    "Notice",
    "Occurrence",
    "Offer",
    "Output",
    "Outputs",
    "Overview",
    "OwnImage",
    "Pool",
    "PoolSettings",
    "Port",
    "PowerOperation",
    "PowerPreview",
    "PowerSetup",
    "PowerStarted",
    "Preview",
    "Problem",
    "Process",
    "Project",
    "Pull",
    "QueueState",
    "Readiness",
    "Registry",
    "RestoreStatus",
    "RosterColumn",
    "RosterImported",
    "RosterProblem",
    "RosterUser",
    "Run",
    "Schedule",
    "Server",
    "ServerBrief",
    "ServerDetails",
    "ServerLines",
    "ServerPower",
    "ServerPull",
    "ServerSleep",
    "Setting",
    "Settings",
    "SettingsApplied",
    "SettingsChange",
    "SharedPort",
    "SignInCode",
    "SignInMethods",
    "SignInSetup",
    "Span",
    "SparedImage",
    "SshAddress",
    "SshKey",
    "Standing",
    "Student",
    "Submission",
    "Sweep",
    "SweepCounts",
    "Task",
    "TaskFile",
    "TaskFileError",
    "TaskLog",
    "TaskOptions",
    "Template",
    "Token",
    "TotpSecret",
    "Trouble",
    "Unreachable",
    "UntrustedCertificate",
    "UsageDay",
    "UsageFigures",
    "UsageReport",
    "UsageRow",
    "Used",
    "User",
    "WaitTimedOut",
    "Waiter",
    "WakeOnLan",
    "Work",
    "read_task_file",
]
