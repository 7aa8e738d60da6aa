"""The first tables, and the first templates."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# What a hub on SQLite keeps in files beside its database: history.db, usage.db, log-index.db and restored.json.
_FIGURES = "allocated, outside, used, energy, use_unknown, power_unknown, offline".replace(",", " bigint,") + " bigint"
_BESIDE = [
    *(
        f"CREATE TABLE history_{tier} (at_s bigint, server text, rollup bytea NOT NULL, PRIMARY KEY (at_s, server));"
        f"CREATE INDEX history_{tier}_recorded ON history_{tier} (at_s) WHERE server = ''"
        for tier in ("minutes", "hours", "days")
    ),
    "CREATE TABLE usage_counted (one bigint PRIMARY KEY, until_s double precision)",
    "CREATE TABLE usage_servers (number bigserial PRIMARY KEY, id text UNIQUE)",
    "CREATE TABLE usage_accounts (number bigserial PRIMARY KEY, model text, user_id text, project_id text, "
    "linux_user text, UNIQUE (model, user_id, project_id, linux_user))",
    *(
        f"CREATE TABLE usage_{span} (at_s bigint, server bigint, account bigint, {_FIGURES}, "
        "PRIMARY KEY (at_s, server, account))"
        for span in ("periods", "days")
    ),
    "CREATE TABLE search_blocks (number bigint PRIMARY KEY, earliest_s double precision, latest_s double precision, "
    "last_id bigint, last_s double precision)",
    'CREATE TABLE search_actions (code text COLLATE "C" PRIMARY KEY)',
    "CREATE TABLE search_words (id bigint PRIMARY KEY, terms tsvector NOT NULL)",
    "CREATE INDEX search_words_terms ON search_words USING gin (terms)",
    "CREATE TABLE restore_note (note bytea NOT NULL)",
]

# Each skips its image's entry point, which expects the image's own user.
_FIRST_TEMPLATES: list[dict[str, object]] = [
    {
        "name": "JupyterLab",
        "description": "Notebooks, with PyTorch and SciPy.",
        "image": "quay.io/jupyter/pytorch-notebook:cuda12-latest",
        "command": [
            "sh",
            "-c",
            "cd && exec jupyter lab --no-browser --ip=127.0.0.1 --port={port} --ServerApp.port_retries=0"
            " --ServerApp.base_url={base_path} --IdentityProvider.token= --ServerApp.allow_remote_access=True"
            " --ServerApp.trust_xheaders=True --allow-root",
        ],
        "port": 8888,
        "keep_prefix": True,
        "kind": "jupyter",
    },
    {
        "name": "VS Code",
        "description": "code-server: VS Code in the browser.",
        "image": "codercom/code-server:latest",
        "command": [
            "sh",
            "-c",
            "cd && exec code-server --bind-addr 127.0.0.1:{port} --auth none --disable-telemetry"
            " --disable-update-check .",
        ],
        "env": {"NVIDIA_DRIVER_CAPABILITIES": "compute,utility"},
        "port": 8080,
    },
    {
        "name": "TensorBoard",
        "description": "Charts of the runs in ~/runs.",
        "image": "tensorflow/tensorflow:2.19.0",  # from 2.21 on, TensorFlow comes without it
        "command": ["sh", "-c", "cd && mkdir -p runs && exec tensorboard --logdir runs --host 127.0.0.1 --port {port}"],
        "gpus": 0,
        "port": 6006,
    },
    {
        "name": "Shell",
        "description": "PyTorch, for the terminal and SSH.",
        "image": "pytorch/pytorch:2.7.0-cuda12.6-cudnn9-runtime",
        "command": ["sleep", "infinity"],
    },
]


def upgrade() -> None:
    for statement in _BESIDE if op.get_bind().dialect.name == "postgresql" else ():
        op.execute(statement)
    op.create_table(
        "alert_channels",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("service", sa.String(), nullable=False),
        sa.Column("sealed_url", sa.String(), nullable=False),
        sa.Column("kinds", sa.JSON(), nullable=False),
        sa.Column("last_sent_at", sa.DateTime(), nullable=True),
        sa.Column("last_error", sa.String(), nullable=True),
        sa.Column("last_error_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alert_channels")),
        sa.UniqueConstraint("name", name=op.f("uq_alert_channels_name")),
    )
    op.create_table(
        "alerts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("server_name", sa.String(), nullable=False),
        sa.Column("gpu_uuid", sa.String(), nullable=True),
        sa.Column("gpu_ordinal", sa.Integer(), nullable=True),
        sa.Column("cause", sa.String(), nullable=False),
        sa.Column("cure", sa.String(), nullable=True),
        sa.Column("command", sa.String(), nullable=True),
        sa.Column("relapses", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.Column("ending", sa.String(), nullable=True),
        sa.Column("closed_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alerts")),
    )
    op.create_index(op.f("ix_alerts_closed_at"), "alerts", ["closed_at"])
    op.create_index(op.f("ix_alerts_key_id"), "alerts", ["key", "id"])
    op.create_table(
        "image_needs",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("claims", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_image_needs")),
    )
    op.create_table(
        "image_pins",
        sa.Column("name", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_image_pins")),
    )
    op.create_table(
        "join_tokens",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("uses_left", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_join_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_join_tokens_digest")),
    )
    op.create_table(
        "last_backup",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_last_backup")),
    )
    op.create_table(
        "log",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("actor_id", sa.String(), nullable=True),
        sa.Column("address", sa.String(), nullable=True),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("target", sa.String(), nullable=True),
        sa.Column("target_kind", sa.String(), nullable=True),
        sa.Column("target_id", sa.String(), nullable=True),
        sa.Column("owner_id", sa.String(), nullable=True),
        sa.Column("server_id", sa.String(), nullable=True),
        sa.Column("parent_id", sa.String(), nullable=True),
        sa.Column("outcome", sa.String(), nullable=False),
        sa.Column("detail", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_log")),
    )
    op.create_table(
        "pools",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("address", sa.String(), nullable=False),
        sa.Column("namespace", sa.String(), nullable=False),
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("sealed_credentials", sa.String(), nullable=True),
        sa.Column("reads_all_secrets", sa.Boolean(), nullable=True),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("told_restore_id", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_pools")),
        sa.UniqueConstraint("id", name=op.f("uq_pools_id")),
    )
    op.create_table(
        "projects",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("quota_gpus", sa.Double(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_projects")),
    )
    op.create_table(
        "provider_secrets",
        sa.Column("section", sa.String(), nullable=False),
        sa.Column("sealed", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("section", name=op.f("pk_provider_secrets")),
    )
    op.create_table(
        "restores",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("made_at", sa.DateTime(), nullable=False),
        sa.Column("knows_until", sa.DateTime(), nullable=False),
        sa.Column("restored_at", sa.DateTime(), nullable=False),
        sa.Column("knows_every_server", sa.Boolean(), nullable=False),
        sa.Column("first_free_uid", sa.Integer(), nullable=False),
        sa.Column("strangers", sa.JSON(), nullable=False),
        sa.Column("open_run_ids", sa.JSON(), server_default="[]", nullable=False),
        sa.Column("released_at", sa.DateTime(), nullable=True),
        sa.Column("set_aside", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_restores")),
    )
    op.create_table(
        "servers",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("credential_digest", sa.String(), nullable=True),
        sa.Column("machine_id", sa.String(), nullable=True),
        sa.Column("pool_id", sa.String(), nullable=True),
        sa.Column("node_name", sa.String(), nullable=True),
        sa.Column("ip_address", sa.String(), nullable=True),
        sa.Column("host", sa.JSON(), nullable=True),
        sa.Column("agent_version", sa.String(), nullable=True),
        sa.Column("joined_at", sa.DateTime(), nullable=False),
        sa.Column("last_online_at", sa.DateTime(), nullable=True),
        sa.Column("xids_told_until", sa.DateTime(), nullable=True),
        sa.Column("deleted_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_servers")),
        sa.UniqueConstraint("credential_digest", name=op.f("uq_servers_credential_digest")),
    )
    op.create_index(
        op.f("ix_servers_name"),
        "servers",
        ["name"],
        unique=True,
        sqlite_where=sa.text("deleted_at IS NULL"),
        postgresql_where=sa.text("deleted_at IS NULL"),
    )
    op.create_index(op.f("ix_servers_pool_id_node_name"), "servers", ["pool_id", "node_name"], unique=True)
    op.create_table(
        "settings",
        sa.Column("section", sa.String(), nullable=False),
        sa.Column("values", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("section", name=op.f("pk_settings")),
    )
    op.create_table(
        "templates",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("values", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_templates")),
        sa.UniqueConstraint("id", name=op.f("uq_templates_id")),
    )
    op.create_table(
        "users",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("username", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("uid", sa.Integer(), nullable=False),
        sa.Column("gid", sa.Integer(), nullable=True),
        sa.Column("groups", sa.JSON(), nullable=True),
        sa.Column("home_path", sa.String(), nullable=True),
        sa.Column("may_be_root", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("quota_gib", sa.Double(), nullable=True),
        sa.Column("quota_gpus", sa.Double(), nullable=True),
        sa.Column("password_hash", sa.String(), nullable=True),
        sa.Column("full_name", sa.String(), nullable=True),
        sa.Column("email", sa.String(), nullable=True),
        sa.Column("student_id", sa.String(), nullable=True),
        sa.Column("added_by_id", sa.String(), nullable=True),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("added_for_id", sa.String(), nullable=True),
        sa.Column("source", sa.String(), nullable=True),
        sa.Column("outside_id", sa.String(), nullable=True),
        sa.Column("group_role", sa.String(), nullable=True),
        sa.Column("group_project_ids", sa.JSON(), nullable=True),
        sa.Column("sealed_totp", sa.String(), nullable=True),
        sa.Column("totp_step", sa.Integer(), nullable=True),
        sa.Column("recovery_digests", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
        sa.UniqueConstraint("uid", name=op.f("uq_users_uid")),
        sa.UniqueConstraint("username", name=op.f("uq_users_username")),
    )
    op.create_index(op.f("ix_users_outside_id"), "users", ["outside_id"])
    op.create_table(
        "alert_deliveries",
        sa.Column("channel_id", sa.String(), nullable=False),
        sa.Column("alert_id", sa.Integer(), nullable=False),
        sa.Column("beginning_told", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["alert_id"], ["alerts.id"], name=op.f("fk_alert_deliveries_alert_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["channel_id"], ["alert_channels.id"], name=op.f("fk_alert_deliveries_channel_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("channel_id", "alert_id", name=op.f("pk_alert_deliveries")),
    )
    op.create_index(op.f("ix_alert_deliveries_alert_id"), "alert_deliveries", ["alert_id"])
    op.create_table(
        "bmcs",
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("revision", sa.String(), nullable=False),
        sa.Column("protocol", sa.String(), nullable=False),
        sa.Column("host", sa.String(), nullable=False),
        sa.Column("port", sa.Integer(), nullable=False),
        sa.Column("username", sa.String(), nullable=False),
        sa.Column("sealed_password", sa.String(), nullable=False),
        sa.Column("system", sa.String(), nullable=True),
        sa.Column("certificate_sha256", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_bmcs_server_id")),
        sa.PrimaryKeyConstraint("server_id", name=op.f("pk_bmcs")),
    )
    op.create_table(
        "bookings",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("maker_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=True),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.Column("for_class", sa.Boolean(), nullable=False),
        sa.Column("limited", sa.Boolean(), nullable=False),
        sa.Column("gpus", sa.Integer(), nullable=False),
        sa.Column("gpu_models", sa.JSON(), nullable=False),
        sa.Column("server_ids", sa.JSON(), nullable=False),
        sa.Column("mig", sa.Boolean(), nullable=False),
        sa.Column("start", sa.DateTime(), nullable=False),
        sa.Column("end", sa.DateTime(), nullable=False),
        sa.Column("time_zone", sa.String(), nullable=False),
        sa.Column("weekly_until", sa.Date(), nullable=True),
        sa.Column("lead_minutes", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("cancelled_at", sa.DateTime(), nullable=True),
        sa.CheckConstraint("(user_id IS NULL) <> (project_id IS NULL)", name=op.f("ck_bookings_one_holder")),
        sa.ForeignKeyConstraint(["maker_id"], ["users.id"], name=op.f("fk_bookings_maker_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_bookings_project_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_bookings_user_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_bookings")),
        sa.UniqueConstraint("id", name=op.f("uq_bookings_id")),
    )
    op.create_index(op.f("ix_bookings_maker_id"), "bookings", ["maker_id"])
    op.create_table(
        "calendar_feeds",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_calendar_feeds_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_calendar_feeds")),
        sa.UniqueConstraint("digest", name=op.f("uq_calendar_feeds_digest")),
    )
    op.create_table(
        "classes",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=False),
        sa.Column("template_id", sa.String(), nullable=False),
        sa.Column("students_per_gpu", sa.Integer(), nullable=False),
        sa.Column("lead_minutes", sa.Integer(), nullable=False),
        sa.Column("folder", sa.String(), nullable=False),
        sa.Column("checked_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_classes_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_classes")),
        sa.UniqueConstraint("folder", name=op.f("uq_classes_folder")),
        sa.UniqueConstraint("project_id", name=op.f("uq_classes_project_id")),
    )
    op.create_table(
        "code",
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("used_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_code_owner_id")),
        sa.PrimaryKeyConstraint("owner_id", "id", name=op.f("pk_code")),
    )
    op.create_table(
        "first_answers",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("request_fingerprint", sa.String(), nullable=False),
        sa.Column("sealed_answer", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_first_answers_user_id")),
        sa.PrimaryKeyConstraint("user_id", "key", name=op.f("pk_first_answers")),
    )
    op.create_index(op.f("ix_first_answers_created_at"), "first_answers", ["created_at"])
    op.create_table(
        "folders",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_folders_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_folders")),
    )
    op.create_table(
        "gpus",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("uuid", sa.String(), nullable=False),
        sa.Column("index", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=True),
        sa.Column("memory_total_mib", sa.Integer(), nullable=True),
        sa.Column("health", sa.String(), nullable=False),
        sa.Column("mode", sa.String(), nullable=False),
        sa.Column("capacity", sa.Integer(), nullable=False),
        sa.Column("allocated", sa.Integer(), nullable=False),
        sa.CheckConstraint("allocated <= capacity", name=op.f("ck_gpus_not_overbooked")),
        sa.CheckConstraint("allocated >= 0", name=op.f("ck_gpus_not_negative")),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_gpus_server_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_gpus")),
        sa.UniqueConstraint("server_id", "uuid", name=op.f("uq_gpus_server_id_uuid")),
    )
    op.create_table(
        "home_moves",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("source_id", sa.String(), nullable=False),
        sa.Column("target_id", sa.String(), nullable=False),
        sa.Column("root", sa.String(), nullable=True),
        sa.Column("limit_bytes", sa.BigInteger(), nullable=True),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("source_told", sa.Boolean(), nullable=False),
        sa.Column("target_told", sa.Boolean(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["source_id"], ["servers.id"], name=op.f("fk_home_moves_source_id")),
        sa.ForeignKeyConstraint(["target_id"], ["servers.id"], name=op.f("fk_home_moves_target_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_home_moves_user_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_home_moves")),
        sa.UniqueConstraint("id", name=op.f("uq_home_moves_id")),
    )
    op.create_index(op.f("ix_home_moves_source_told"), "home_moves", ["source_told"])
    op.create_index(op.f("ix_home_moves_target_told"), "home_moves", ["target_told"])
    op.create_index(op.f("ix_home_moves_user_id"), "home_moves", ["user_id"])
    op.create_table(
        "homes",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=True),
        sa.Column("root", sa.String(), nullable=True),
        sa.Column("made", sa.Boolean(), nullable=False),
        sa.Column("since", sa.DateTime(), nullable=True),
        sa.Column("deed_given", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=True),
        sa.Column("measured_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_homes_server_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_homes_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_homes")),
    )
    op.create_index(op.f("ix_homes_deed_given"), "homes", ["deed_given"])
    op.create_table(
        "image_misses",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_image_misses_user_id")),
        sa.PrimaryKeyConstraint("user_id", "name", name=op.f("pk_image_misses")),
    )
    op.create_table(
        "image_pulls",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("image", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("at_once", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_image_pulls_user_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_image_pulls")),
        sa.UniqueConstraint("id", name=op.f("uq_image_pulls_id")),
    )
    op.create_table(
        "maintenance",
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("gpu_uuid", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("note", sa.String(), nullable=True),
        sa.Column("set_by", sa.String(), nullable=False),
        sa.Column("set_at", sa.DateTime(), nullable=False),
        sa.Column("stop_at", sa.DateTime(), nullable=True),
        sa.Column("drained_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_maintenance_server_id")),
        sa.PrimaryKeyConstraint("server_id", "gpu_uuid", name=op.f("pk_maintenance")),
    )
    op.create_table(
        "over_quota",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_over_quota_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_over_quota")),
    )
    op.create_table(
        "own_images",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.Column("visibility", sa.String(), nullable=False),
        sa.Column("current_id", sa.String(), nullable=True),
        sa.Column("latest_id", sa.String(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_own_images_owner_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_own_images_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_own_images")),
    )
    op.create_index(op.f("ix_own_images_name"), "own_images", ["name"])
    op.create_index(op.f("ix_own_images_owner_id"), "own_images", ["owner_id"])
    op.create_table(
        "past_use",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("thousandths", sa.Double(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_past_use_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_past_use")),
    )
    op.create_table(
        "pool_homes",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("pool_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["pool_id"], ["pools.id"], name=op.f("fk_pool_homes_pool_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_pool_homes_user_id")),
        sa.PrimaryKeyConstraint("user_id", "pool_id", name=op.f("pk_pool_homes")),
    )
    op.create_table(
        "power_operations",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("server_name", sa.String(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("force", sa.Boolean(), nullable=False),
        sa.Column("method", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("detail", sa.String(), nullable=False),
        sa.Column("reason_code", sa.String(), nullable=True),
        sa.Column("awaited", sa.String(), nullable=True),
        sa.Column("booted_at", sa.DateTime(), nullable=True),
        sa.Column("deadline_at", sa.DateTime(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_power_operations_server_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_power_operations")),
        sa.UniqueConstraint("id", name=op.f("uq_power_operations_id")),
    )
    op.create_index(op.f("ix_power_operations_server_id"), "power_operations", ["server_id"])
    op.create_table(
        "project_members",
        sa.Column("project_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("manages", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_project_members_project_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_project_members_user_id")),
        sa.PrimaryKeyConstraint("project_id", "user_id", name=op.f("pk_project_members")),
    )
    op.create_index(op.f("ix_project_members_user_id"), "project_members", ["user_id"])
    op.create_table(
        "registries",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("address", sa.String(), nullable=False),
        sa.Column("username", sa.String(), nullable=False),
        sa.Column("sealed_password", sa.String(), nullable=True),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_registries_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_registries")),
        sa.UniqueConstraint("address", name=op.f("uq_registries_address")),
    )
    op.create_table(
        "schedules",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("cron", sa.String(), nullable=False),
        sa.Column("time_zone", sa.String(), nullable=False),
        sa.Column("sealed_task", sa.String(), nullable=False),
        sa.Column("code_id", sa.String(), nullable=True),
        sa.Column("next_at", sa.DateTime(), nullable=True),
        sa.Column("last_task_id", sa.String(), nullable=True),
        sa.Column("problem", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_schedules_owner_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_schedules")),
        sa.UniqueConstraint("id", name=op.f("uq_schedules_id")),
    )
    op.create_index(op.f("ix_schedules_next_at"), "schedules", ["next_at"])
    op.create_index(op.f("ix_schedules_owner_id"), "schedules", ["owner_id"])
    op.create_table(
        "server_sleeps",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("server_name", sa.String(), nullable=False),
        sa.Column("idle_watts", sa.Double(), nullable=True),
        sa.Column("asked_at", sa.DateTime(), nullable=False),
        sa.Column("slept_at", sa.DateTime(), nullable=True),
        sa.Column("woke_at", sa.DateTime(), nullable=True),
        sa.Column("wake_failed_at", sa.DateTime(), nullable=True),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_server_sleeps_server_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_server_sleeps")),
    )
    op.create_index(op.f("ix_server_sleeps_ended_at"), "server_sleeps", ["ended_at"])
    op.create_index(op.f("ix_server_sleeps_server_id"), "server_sleeps", ["server_id"])
    op.create_table(
        "sign_in_codes",
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("issuer_id", sa.String(), nullable=True),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_sign_in_codes_user_id")),
        sa.PrimaryKeyConstraint("user_id", name=op.f("pk_sign_in_codes")),
    )
    op.create_table(
        "ssh_keys",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("algorithm", sa.String(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("used_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_ssh_keys_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ssh_keys")),
        sa.UniqueConstraint("fingerprint", name=op.f("uq_ssh_keys_fingerprint")),
    )
    op.create_index(op.f("ix_ssh_keys_user_id"), "ssh_keys", ["user_id"])
    op.create_table(
        "sweeps",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("max_running", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_sweeps_owner_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_sweeps")),
        sa.UniqueConstraint("id", name=op.f("uq_sweeps_id")),
    )
    op.create_index(op.f("ix_sweeps_owner_id"), "sweeps", ["owner_id"])
    op.create_table(
        "tokens",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=True),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_tokens_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
    )
    op.create_index(op.f("ix_tokens_user_id"), "tokens", ["user_id"])
    op.create_table(
        "told_servers",
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("homes", sa.JSON(), server_default="{}", nullable=False),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_told_servers_server_id")),
        sa.PrimaryKeyConstraint("server_id", name=op.f("pk_told_servers")),
    )
    op.create_table(
        "wake_on_lan",
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("mac_address", sa.String(), nullable=False),
        sa.Column("address", sa.String(), nullable=False),
        sa.Column("port", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_wake_on_lan_server_id")),
        sa.PrimaryKeyConstraint("server_id", name=op.f("pk_wake_on_lan")),
    )
    op.create_table(
        "workloads",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.Column("task_id", sa.String(), nullable=True),
        sa.Column("task_attempt", sa.Integer(), nullable=True),
        sa.Column("rank", sa.Integer(), nullable=True),
        sa.Column("wish", sa.JSON(), nullable=False),
        sa.Column("sealed_env", sa.String(), nullable=True),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("reason_code", sa.String(), nullable=True),
        sa.Column("stop_reason", sa.JSON(), nullable=True),
        sa.Column("assigned_server_id", sa.String(), nullable=True),
        sa.Column("pool_id", sa.String(), nullable=True),
        sa.Column("attempt_id", sa.String(), nullable=True),
        sa.Column("docker_id", sa.String(), nullable=True),
        sa.Column("generation", sa.Integer(), nullable=False),
        sa.Column("deleting", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("queued_at", sa.DateTime(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["assigned_server_id"], ["servers.id"], name=op.f("fk_workloads_assigned_server_id")),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_workloads_owner_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_workloads_project_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_workloads")),
        sa.UniqueConstraint("id", name=op.f("uq_workloads_id")),
    )
    op.create_index(
        op.f("ix_workloads_assigned_server_id_deleted_at"), "workloads", ["assigned_server_id", "deleted_at"]
    )
    op.create_index(op.f("ix_workloads_assigned_server_id_state"), "workloads", ["assigned_server_id", "state"])
    op.create_index(op.f("ix_workloads_deleted_at_task_id"), "workloads", ["deleted_at", "task_id"])
    op.create_index(op.f("ix_workloads_owner_id_deleted_at"), "workloads", ["owner_id", "deleted_at"])
    op.create_index(op.f("ix_workloads_owner_id_state"), "workloads", ["owner_id", "state"])
    op.create_index(op.f("ix_workloads_pool_id_deleted_at"), "workloads", ["pool_id", "deleted_at"])
    op.create_index(op.f("ix_workloads_state"), "workloads", ["state"])
    op.create_index(op.f("ix_workloads_task_id"), "workloads", ["task_id"])
    op.create_table(
        "attempts",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("workload_id", sa.String(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("docker_id", sa.String(), nullable=True),
        sa.Column("exit_code", sa.Integer(), nullable=True),
        sa.Column("used", sa.JSON(), nullable=True),
        sa.Column("idle_stop_at", sa.DateTime(), nullable=True),
        sa.Column("kept_until", sa.DateTime(), nullable=True),
        sa.Column("news_told_until", sa.DateTime(), nullable=True),
        sa.Column("thousandths", sa.Integer(), nullable=True),
        sa.Column("on_loan", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("stopped_for", sa.String(), nullable=True),
        sa.Column("grace_s", sa.Integer(), nullable=True),
        sa.Column("told_to_stop_at", sa.DateTime(), nullable=True),
        sa.Column("object_uid", sa.String(), nullable=True),
        sa.Column("verdict", sa.JSON(), nullable=True),
        sa.Column("placed_at", sa.DateTime(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=True),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_attempts_server_id")),
        sa.ForeignKeyConstraint(["workload_id"], ["workloads.id"], name=op.f("fk_attempts_workload_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_attempts")),
    )
    op.create_index(op.f("ix_attempts_ended_at"), "attempts", ["ended_at"])
    op.create_index(op.f("ix_attempts_server_id_ended_at"), "attempts", ["server_id", "ended_at"])
    op.create_index(op.f("ix_attempts_workload_id"), "attempts", ["workload_id"])
    op.create_table(
        "booking_leavers",
        sa.Column("workload_id", sa.String(), nullable=False),
        sa.Column("occurrence_id", sa.String(), nullable=False),
        sa.Column("stop_at", sa.DateTime(), nullable=False),
        sa.Column("reminded", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["workload_id"], ["workloads.id"], name=op.f("fk_booking_leavers_workload_id")),
        sa.PrimaryKeyConstraint("workload_id", name=op.f("pk_booking_leavers")),
    )
    op.create_table(
        "builds",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("own_image_id", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("container_name", sa.String(), nullable=True),
        sa.Column("dockerfile", sa.String(), nullable=True),
        sa.Column("base_ids", sa.JSON(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("reason_code", sa.String(), nullable=True),
        sa.Column("log", sa.JSON(), nullable=True),
        sa.Column("image_id", sa.String(), nullable=True),
        sa.Column("content_id", sa.String(), nullable=True),
        sa.Column("size_bytes", sa.Integer(), nullable=True),
        sa.Column("holder_ids", sa.JSON(), nullable=False),
        sa.Column("pushed_to", sa.String(), nullable=True),
        sa.Column("push_problem", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["own_image_id"], ["own_images.id"], name=op.f("fk_builds_own_image_id")),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_builds_server_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_builds")),
    )
    op.create_index(op.f("ix_builds_image_id"), "builds", ["image_id"])
    op.create_index(op.f("ix_builds_own_image_id"), "builds", ["own_image_id"])
    op.create_index(op.f("ix_builds_state"), "builds", ["state"])
    op.create_table(
        "class_collections",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("class_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("begun", sa.Boolean(), nullable=False),
        sa.Column("told", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name=op.f("fk_class_collections_class_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_class_collections")),
    )
    op.create_index(op.f("ix_class_collections_class_id"), "class_collections", ["class_id"])
    op.create_table(
        "class_handouts",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("class_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("file_count", sa.Integer(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name=op.f("fk_class_handouts_class_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_class_handouts")),
        sa.UniqueConstraint("id", name=op.f("uq_class_handouts_id")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_class_handouts_class_id"), "class_handouts", ["class_id"])
    op.create_table(
        "class_seats",
        sa.Column("class_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("workload_id", sa.String(), nullable=True),
        sa.Column("opened_at", sa.DateTime(), nullable=True),
        sa.Column("lesson_at", sa.DateTime(), nullable=True),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("extended_until", sa.DateTime(), nullable=True),
        sa.Column("start_at", sa.DateTime(), nullable=True),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
        sa.Column("handed_out", sa.Integer(), nullable=True),
        sa.Column("handout_problem", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name=op.f("fk_class_seats_class_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_class_seats_user_id")),
        sa.ForeignKeyConstraint(["workload_id"], ["workloads.id"], name=op.f("fk_class_seats_workload_id")),
        sa.PrimaryKeyConstraint("class_id", "user_id", name=op.f("pk_class_seats")),
    )
    op.create_index(op.f("ix_class_seats_workload_id"), "class_seats", ["workload_id"])
    op.create_table(
        "container_sizes",
        sa.Column("workload_id", sa.String(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["workload_id"], ["workloads.id"], name=op.f("fk_container_sizes_workload_id")),
        sa.PrimaryKeyConstraint("workload_id", name=op.f("pk_container_sizes")),
    )
    op.create_table(
        "image_pull_parts",
        sa.Column("pull_id", sa.String(), nullable=False),
        sa.Column("server_id", sa.String(), nullable=False),
        sa.Column("outcome", sa.String(), nullable=True),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("reason_code", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["pull_id"], ["image_pulls.id"], name=op.f("fk_image_pull_parts_pull_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["server_id"], ["servers.id"], name=op.f("fk_image_pull_parts_server_id")),
        sa.PrimaryKeyConstraint("pull_id", "server_id", name=op.f("pk_image_pull_parts")),
    )
    op.create_index(op.f("ix_image_pull_parts_outcome"), "image_pull_parts", ["outcome"])
    op.create_table(
        "notices",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("container_id", sa.String(), nullable=True),
        sa.Column("task_id", sa.String(), nullable=True),
        sa.Column("sweep_id", sa.String(), nullable=True),
        sa.Column("class_id", sa.String(), nullable=True),
        sa.Column("title", sa.String(), nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("code", sa.String(), nullable=False),
        sa.Column("detail", sa.String(), nullable=False),
        sa.Column("mailed_at", sa.DateTime(), nullable=True),
        sa.Column("among_few", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.ForeignKeyConstraint(["container_id"], ["workloads.id"], name=op.f("fk_notices_container_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_notices_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_notices")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_notices_container_id"), "notices", ["container_id"])
    op.create_index(op.f("ix_notices_user_id"), "notices", ["user_id"])
    op.create_table(
        "occurrences",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("booking_id", sa.String(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("holds_from", sa.DateTime(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("ends_at", sa.DateTime(), nullable=False),
        sa.Column("gpus", sa.JSON(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("charged_gpu_hours", sa.Double(), nullable=False),
        sa.Column("unused_since", sa.DateTime(), nullable=True),
        sa.Column("problem", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["booking_id"], ["bookings.id"], name=op.f("fk_occurrences_booking_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_occurrences")),
    )
    op.create_index(op.f("ix_occurrences_booking_id"), "occurrences", ["booking_id"])
    op.create_index(op.f("ix_occurrences_ends_at"), "occurrences", ["ends_at"])
    op.create_index(op.f("ix_occurrences_state_ends_at"), "occurrences", ["state", "ends_at"])
    op.create_table(
        "ports",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("workload_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("keep_prefix", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["workload_id"], ["workloads.id"], name=op.f("fk_ports_workload_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ports")),
        sa.UniqueConstraint("workload_id", "number", name=op.f("uq_ports_workload_id_number")),
    )
    op.create_table(
        "results",
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("task_id", sa.String(), nullable=False),
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("log", sa.String(), nullable=False),
        sa.Column("log_bytes", sa.BigInteger(), nullable=False),
        sa.Column("outputs", sa.String(), nullable=False),
        sa.Column("output_bytes", sa.BigInteger(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
        sa.Column("on_server_until", sa.DateTime(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_results_owner_id")),
        sa.ForeignKeyConstraint(["run_id"], ["workloads.id"], name=op.f("fk_results_run_id")),
        sa.PrimaryKeyConstraint("run_id", name=op.f("pk_results")),
    )
    op.create_index(op.f("ix_results_log_created_at"), "results", ["log", "created_at"])
    op.create_index(op.f("ix_results_on_server_until"), "results", ["on_server_until"])
    op.create_index(op.f("ix_results_outputs_created_at"), "results", ["outputs", "created_at"])
    op.create_index(
        op.f("ix_results_owner_id_log_bytes_output_bytes"), "results", ["owner_id", "log_bytes", "output_bytes"]
    )
    op.create_index(op.f("ix_results_task_id"), "results", ["task_id"])
    op.create_table(
        "tasks",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("owner_id", sa.String(), nullable=False),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.Column("wish", sa.JSON(), nullable=False),
        sa.Column("sealed_env", sa.String(), nullable=True),
        sa.Column("sweep_id", sa.String(), nullable=True),
        sa.Column("parameters", sa.JSON(), nullable=True),
        sa.Column("schedule_id", sa.String(), nullable=True),
        sa.Column("start_at", sa.DateTime(), nullable=True),
        sa.Column("retry_at", sa.DateTime(), nullable=True),
        sa.Column("retries", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("reason_code", sa.String(), nullable=True),
        sa.Column("exit_code", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["owner_id"], ["users.id"], name=op.f("fk_tasks_owner_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_tasks_project_id")),
        sa.ForeignKeyConstraint(["sweep_id"], ["sweeps.id"], name=op.f("fk_tasks_sweep_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_tasks")),
        sa.UniqueConstraint("id", name=op.f("uq_tasks_id")),
    )
    op.create_index(op.f("ix_tasks_ended_at"), "tasks", ["ended_at"])
    op.create_index(op.f("ix_tasks_name_number"), "tasks", ["name", "number"])
    op.create_index(op.f("ix_tasks_name_owner_id"), "tasks", ["name", "owner_id"])
    op.create_index(op.f("ix_tasks_owner_id_number"), "tasks", ["owner_id", "number"])
    op.create_index(op.f("ix_tasks_owner_id_state"), "tasks", ["owner_id", "state"])
    op.create_index(op.f("ix_tasks_owner_id_sweep_id"), "tasks", ["owner_id", "sweep_id"])
    op.create_index(op.f("ix_tasks_owner_id_sweep_id_state"), "tasks", ["owner_id", "sweep_id", "state"])
    op.create_index(op.f("ix_tasks_schedule_id_number"), "tasks", ["schedule_id", "number"])
    op.create_index(op.f("ix_tasks_state_number"), "tasks", ["state", "number"])
    op.create_index(op.f("ix_tasks_sweep_id_number"), "tasks", ["sweep_id", "number"])
    op.create_index(op.f("ix_tasks_sweep_id_state"), "tasks", ["sweep_id", "state"])
    op.create_table(
        "allocations",
        sa.Column("attempt_id", sa.String(), nullable=False),
        sa.Column("gpu_id", sa.Integer(), nullable=False),
        sa.Column("thousandths", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"], name=op.f("fk_allocations_attempt_id")),
        sa.ForeignKeyConstraint(["gpu_id"], ["gpus.id"], name=op.f("fk_allocations_gpu_id")),
        sa.PrimaryKeyConstraint("attempt_id", "gpu_id", name=op.f("pk_allocations")),
    )
    op.create_index(op.f("ix_allocations_gpu_id"), "allocations", ["gpu_id"])
    op.create_table(
        "class_submissions",
        sa.Column("collection_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=False),
        sa.Column("pending", sa.Boolean(), nullable=False),
        sa.Column("taken_at", sa.DateTime(), nullable=True),
        sa.Column("file_count", sa.Integer(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("left_out_count", sa.Integer(), nullable=False),
        sa.Column("late_count", sa.Integer(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["collection_id"], ["class_collections.id"], name=op.f("fk_class_submissions_collection_id")
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_class_submissions_user_id")),
        sa.PrimaryKeyConstraint("collection_id", "user_id", name=op.f("pk_class_submissions")),
    )
    op.create_index(op.f("ix_class_submissions_pending"), "class_submissions", ["pending"])
    op.create_table(
        "mig_slices",
        sa.Column("gpu_id", sa.Integer(), nullable=False),
        sa.Column("slice", sa.Integer(), nullable=False),
        sa.Column("attempt_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"], name=op.f("fk_mig_slices_attempt_id")),
        sa.ForeignKeyConstraint(["gpu_id"], ["gpus.id"], name=op.f("fk_mig_slices_gpu_id")),
        sa.PrimaryKeyConstraint("gpu_id", "slice", name=op.f("pk_mig_slices")),
    )
    op.create_index(op.f("ix_mig_slices_attempt_id"), "mig_slices", ["attempt_id"])
    op.create_table(
        "port_shares",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("port_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.String(), nullable=True),
        sa.Column("project_id", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["port_id"], ["ports.id"], name=op.f("fk_port_shares_port_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_port_shares_project_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_port_shares_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_port_shares")),
    )
    op.create_index(op.f("ix_port_shares_port_id"), "port_shares", ["port_id"])
    op.create_index(op.f("ix_port_shares_project_id"), "port_shares", ["project_id"])
    op.create_index(op.f("ix_port_shares_user_id"), "port_shares", ["user_id"])
    op.create_table(
        "task_prerequisites",
        sa.Column("task_id", sa.String(), nullable=False),
        sa.Column("after_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["after_id"], ["tasks.id"], name=op.f("fk_task_prerequisites_after_id")),
        sa.ForeignKeyConstraint(["task_id"], ["tasks.id"], name=op.f("fk_task_prerequisites_task_id")),
        sa.PrimaryKeyConstraint("task_id", "after_id", name=op.f("pk_task_prerequisites")),
    )
    op.create_index(op.f("ix_task_prerequisites_after_id"), "task_prerequisites", ["after_id"])
    op.bulk_insert(
        sa.table("templates", sa.column("id"), sa.column("values", sa.JSON())),
        [{"id": secrets.token_hex(8), "values": values | {"skip_entrypoint": True}} for values in _FIRST_TEMPLATES],
    )
