import alerts from "../alerts/en.json";
import app from "../app/en.json";
import backups from "../backups/en.json";
import bookings from "../bookings/en.json";
import builds from "../builds/en.json";
import classes from "../classes/en.json";
import containers from "../containers/en.json";
import files from "../files/en.json";
import folders from "../folders/en.json";
import health from "../health/en.json";
import history from "../history/en.json";
import homes from "../homes/en.json";
import hubs from "../hubs/en.json";
import images from "../images/en.json";
import load from "../load/en.json";
import log from "../log/en.json";
import mig from "../mig/en.json";
import notices from "../notices/en.json";
import overview from "../overview/en.json";
import pools from "../pools/en.json";
import ports from "../ports/en.json";
import power from "../power/en.json";
import projects from "../projects/en.json";
import queue from "../queue/en.json";
import quotas from "../quotas/en.json";
import results from "../results/en.json";
import rosters from "../rosters/en.json";
import servers from "../servers/en.json";
import session from "../session/en.json";
import settings from "../settings/en.json";
import ssh from "../ssh/en.json";
import tasks from "../tasks/en.json";
import templates from "../templates/en.json";
import terminal from "../terminal/en.json";
import ui from "../ui/en.json";
import usage from "../usage/en.json";
import welcome from "../welcome/en.json";

export const messages = {
  alerts,
  app,
  backups,
  bookings,
  builds,
  classes,
  containers,
  folders,
  files,
  health,
  history,
  homes,
  hubs,
  images,
  log,
  mig,
  notices,
  overview,
  pools,
  ports,
  power,
  projects,
  usage,
  results,
  queue,
  quotas,
  rosters,
  servers,
  session,
  settings,
  tasks,
  templates,
  ssh,
  terminal,
  ui,
  welcome,
  load,
};

declare module "i18next" {
  interface CustomTypeOptions {
    resources: { translation: typeof messages };
  }
}
