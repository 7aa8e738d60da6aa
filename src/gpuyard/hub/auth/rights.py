"""The one table of rights: each action, and the lowest role that may take it."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from gpuyard.hub.errors import Forbidden

Role = Literal["viewer", "member", "manager", "admin"]
ROLES: tuple[Role, ...] = ("viewer", "member", "manager", "admin")


class Action(Enum):
    """`code` names it in the log and in `GET /me`. A role of None means that a secret in the request vouches for it."""

    SIGN_IN = ("token.create", None, "sign in")
    JOIN = ("server.join", None, "join a server")
    CONNECT = ("server.connect", None, "connect as a server")
    READ_FEED = ("feed.read", None, "read a calendar feed")
    VIEW_SELF = ("me.view", "viewer", "see their own account and tokens")
    CHANGE_PASSWORD = ("me.password", "viewer", "change their own password")
    REVOKE_TOKEN = ("token.revoke", "viewer", "revoke their own tokens")
    CREATE_TOKEN = ("token.personal", "viewer", "make personal tokens")
    SET_UP_TOTP = ("me.totp", "viewer", "turn their own two-step sign-in on and off")
    DELETE_SSH_KEY = ("ssh-key.delete", "viewer", "delete their own SSH keys")
    DISMISS_NOTICE = ("notice.dismiss", "viewer", "dismiss their own notices")
    VIEW_SERVERS = ("server.view", "viewer", "see the Overview, servers, GPUs, images, charts, alerts and metrics")
    VIEW_LOG = ("log.view", "viewer", "read the log of their own actions and work")
    VIEW_USAGE = ("usage.view", "viewer", "see the usage and cost of their own work, and of projects that they manage")
    VIEW_CONTAINERS = ("container.view", "viewer", "see their own containers")
    VIEW_PROJECTS = ("project.view", "viewer", "see their own projects")
    VIEW_CLASSES = ("class.view", "viewer", "see their own classes")
    VIEW_TEMPLATES = ("template.view", "viewer", "see the templates")
    OPEN_PAGE = ("port.open", "viewer", "open the pages that others share with them")
    VIEW_HOMES = ("home.view", "viewer", "see their own home and disk use")
    VIEW_FOLDERS = ("folder.view", "viewer", "see the shared folders that their work gets")
    MEASURE_HOME = ("home.measure", "member", "measure their own disk use")
    MOVE_HOME = ("home.move", "member", "move their own home")
    CANCEL_MOVE = ("home.cancel", "member", "cancel the move of their own home")
    CREATE_CONTAINER = ("container.create", "member", "run a container")
    STOP_CONTAINER = ("container.stop", "member", "stop their own containers")
    START_CONTAINER = ("container.start", "member", "start their own containers")
    KEEP_CONTAINER = ("container.keep", "member", "keep their own containers from idle reclaim")
    DELETE_CONTAINER = ("container.delete", "member", "delete their own containers")
    ENTER_CONTAINER = ("container.enter", "member", "open terminals, pages and files in their own containers")
    SHARE_PORT = ("port.share", "member", "set up and share their own containers' ports")
    ADD_SSH_KEY = ("ssh-key.add", "member", "add SSH keys")
    SAVE_IMAGE = ("image.save", "member", "save their own containers as images")
    BUILD_IMAGE = ("image.build", "member", "build an image from a Dockerfile")
    CANCEL_BUILD = ("image.cancel-build", "member", "cancel their own saves and builds")
    SHARE_IMAGE = ("image.share", "member", "share their own images")
    DELETE_OWN_IMAGE = ("image.delete-own", "member", "delete their own images")
    OPEN_HOME = ("home.open", "member", "reach the files in their own home")
    VIEW_TASKS = ("task.view", "viewer", "see their own tasks, and the queue")
    SUBMIT_TASK = ("task.submit", "member", "submit tasks and sweeps")
    CANCEL_TASK = ("task.cancel", "member", "cancel their own tasks")
    SEND_CODE = ("code.send", "member", "send a folder along with their tasks")
    FETCH_OUTPUTS = ("outputs.fetch", "member", "fetch their own tasks' outputs again")
    DELETE_OUTPUTS = ("outputs.delete", "member", "delete their own tasks' outputs")
    SCHEDULE_TASKS = ("schedule.change", "member", "add, pause and delete their own schedules")
    VIEW_BOOKINGS = ("booking.view", "viewer", "see the calendar, and their own bookings")
    RENEW_FEED = ("feed.change", "member", "make, renew and end their own calendar feed")
    BOOK = ("booking.create", "member", "book GPUs")
    CHANGE_BOOKING = ("booking.change", "member", "change their own bookings, or skip a week")
    CANCEL_BOOKING = ("booking.cancel", "member", "cancel their own bookings")
    START_NOTEBOOK = ("class.start", "member", "start their own notebook in a class")
    MANAGE_CLASSES = ("class.manage", "manager", "add classes, and change and delete their own")
    WATCH_CLASS = ("class.watch", "manager", "see their own classes' boards, and open the notebooks")
    RESTART_NOTEBOOK = ("class.restart", "manager", "restart their students' notebooks")
    EXTEND_NOTEBOOK = ("class.extend", "manager", "extend their students' notebooks")
    STOP_NOTEBOOK = ("class.stop", "manager", "stop their students' notebooks")
    HAND_OUT = ("class.hand-out", "manager", "hand out files to their students")
    COLLECT = ("class.collect", "manager", "collect their students' class folders")
    DOWNLOAD_COLLECTION = ("class.download", "manager", "download what they have collected")
    LIST_USERS = ("user.list", "manager", "list users")
    CREATE_USER = ("user.create", "manager", "add users, up to their own role")
    IMPORT_USERS = ("user.import", "manager", "import a roster")
    SET_PROJECT_QUOTA = ("project.quota", "admin", "set a project's quota")
    ISSUE_CODES = ("user.code", "manager", "give sign-in codes to the students whose accounts they made")
    RESET_SIGN_IN = ("user.reset-sign-in", "admin", "reset how a user signs in")
    TEST_SIGN_IN = ("sign-in.test", "admin", "test LDAP and OIDC")
    CHANGE_USER = ("user.change", "admin", "change, disable or reset a user")
    MANAGE_PROJECTS = ("project.manage", "manager", "add projects, and run those that they manage")
    MANAGE_TEMPLATES = ("template.manage", "admin", "add, change and delete templates")
    GIVE_UP_HOME = ("home.give-up", "admin", "give up a home that cannot be reached")
    ACCEPT_HOME = ("home.accept", "admin", "accept a home that a server reports")
    MANAGE_FOLDERS = ("folder.manage", "admin", "add, change and delete shared folders")
    VIEW_SETTINGS = ("settings.view", "admin", "see and export the settings")
    CHANGE_SETTINGS = ("settings.change", "admin", "change the settings")
    APPLY_SETTINGS = ("settings.apply", "admin", "apply a settings file")
    VIEW_HUBS = ("hub.view", "admin", "see the active hub and its standbys")
    VIEW_BACKUPS = ("backup.view", "admin", "see the hub's backups")
    BACK_UP = ("backup.create", "admin", "have the hub back itself up")
    RELEASE_HOLD = ("restore.release", "admin", "let work start that is held back after a restore")
    OVERSEE = ("everyone.manage", "admin", "see and control everyone's work, arguments and log entries")
    CREATE_JOIN_TOKEN = ("join-token.create", "admin", "add a server")
    LIST_JOIN_TOKENS = ("join-token.list", "admin", "list join tokens")
    REVOKE_JOIN_TOKEN = ("join-token.revoke", "admin", "revoke a join token")
    VIEW_POOL_SETUP = ("pool.view", "admin", "see how a Kubernetes pool is set up")
    SET_UP_POOLS = ("pool.setup", "admin", "add, change and delete Kubernetes pools")
    RENAME_SERVER = ("server.rename", "admin", "rename a server")
    DELETE_SERVER = ("server.delete", "admin", "delete a server")
    MAINTAIN = ("server.maintain", "admin", "cordon or drain a server or a GPU")
    CHECK_SERVER = ("server.check", "admin", "run the doctor on a server")
    FORGET_GPU = ("gpu.forget", "admin", "forget a GPU that was taken out")
    SET_MIG_MODE = ("gpu.mig", "admin", "turn MIG on or off")
    DRILL = ("server.drill", "admin", "inject a fault into a simulated server")
    VIEW_POWER_SETUP = ("power.view", "admin", "see how a server is switched on and off")
    SET_UP_POWER = ("power.setup", "admin", "set up a BMC or Wake-on-LAN")
    TEST_BMC = ("power.test", "admin", "test a BMC")
    POWER = ("server.power", "admin", "power a server on or off, or reboot it")
    CANCEL_POWER = ("power.cancel", "admin", "cancel a power operation")
    VIEW_ALERT_SETUP = ("alert.view", "admin", "see where alerts are sent")
    SET_UP_ALERTS = ("alert.setup", "admin", "choose where alerts are sent")
    TEST_ALERTS = ("alert.test", "admin", "send a test alert")
    CLEAR_IMAGES = ("image.clear", "admin", "clear a server's images")
    DELETE_IMAGE = ("image.delete", "admin", "delete an image from servers")
    PIN_IMAGE = ("image.pin", "admin", "pin or unpin an image")
    VIEW_PULLS = ("pull.view", "admin", "see the pulls that were made ahead of time")
    PULL_IMAGES = ("image.pull", "admin", "pull an image to servers ahead of time")
    CANCEL_PULL = ("pull.cancel", "admin", "cancel such a pull")
    VIEW_REGISTRIES = ("registry.view", "admin", "see the private registries")
    SET_UP_REGISTRIES = ("registry.setup", "admin", "add, change and delete private registries")
    TEST_REGISTRY = ("registry.test", "admin", "test a registry's password")

    def __init__(self, code: str, role: Role | None, words: str) -> None:
        self.code = code
        self.role = role
        self.words = words


@dataclass(frozen=True)
class Actor:
    name: str
    user_id: str | None = None
    role: Role | None = None
    token_id: str | None = None

    def outranks_or_equals(self, role: Role) -> bool:
        return self.role is not None and ROLES.index(self.role) >= ROLES.index(role)

    def may(self, action: Action) -> bool:
        return action.role is None or self.outranks_or_equals(action.role)

    def require(self, action: Action) -> None:
        if not self.may(action):
            raise Forbidden("forbidden", f"A {self.role} cannot {action.words}; that takes the role {action.role}.")

    def may_handle(self, owner_id: str | None) -> bool:
        return self.may(Action.OVERSEE) or (owner_id is not None and owner_id == self.user_id)


# No username holds a bracket, so nobody can pass for these in the log.
ANONYMOUS = Actor("(anonymous)")
SYSTEM = Actor("(gpuyard)", role="admin")
