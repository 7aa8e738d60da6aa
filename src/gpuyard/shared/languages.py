# ruff: noqa: RUF001
"""The words of the few pages that the gateway and a standby serve by themselves, with no web UI to translate them."""

import re

_TRADITIONAL = re.compile(r"zh-(hant|tw|hk|mo)\b")

# The English as its source has it, with {} for a value: the Traditional and the Simplified Chinese.
CHINESE = {
    "Starting": ("正在啟動", "正在启动"),
    "Waiting for the app": ("正在等待應用程式", "正在等待应用"),
    "Waiting in the queue": ("正在佇列中等候", "正在队列中等待"),
    "Not running": ("未在執行", "未运行"),
    "No answer": ("沒有回應", "没有响应"),
    "Back to gpuyard": ("返回 gpuyard", "返回 gpuyard"),
    "This page tries again by itself, and opens the app once it answers.": (
        "此頁面會自動重試，應用程式一有回應就會開啟。",
        "此页面会自动重试，应用一有响应就会打开。",
    ),
    "{} starts once there is room for it.": ("{} 會在有空間時啟動。", "{} 将在有资源时启动。"),
    "{} is starting. The first time, its server may have to pull its image.": (
        "{} 正在啟動。第一次啟動時，伺服器可能需要拉取映像檔。",
        "{} 正在启动。首次启动时，服务器可能需要拉取镜像。",
    ),
    "{} is not running. Its owner can start it in gpuyard.": (
        "{} 未在執行。擁有者可以在 gpuyard 中啟動它。",
        "{} 未运行。所有者可以在 gpuyard 中启动它。",
    ),
    "The container was deleted.": ("容器已刪除。", "容器已被删除。"),
    "The container has stopped.": ("容器已停止。", "容器已停止。"),
    "The container is not running; start it first.": ("容器未在執行，請先啟動。", "容器未运行，请先启动。"),
    "{} is offline; try again once it is back.": ("{} 已離線，請等它恢復後再試。", "{} 已离线，请等它恢复后重试。"),
    "The server did not answer within {} s.": ("伺服器未在 {} 秒內回應。", "服务器在 {} 秒内没有响应。"),
    "Nothing in the container listens on port {}.": (
        "容器內沒有程式在監聽連接埠 {}。",
        "容器中没有程序监听端口 {}。",
    ),
    "The program on port {} gave no answer in plain HTTP.": (
        "連接埠 {} 上的程式沒有以一般的 HTTP 回應。",
        "端口 {} 上的程序没有以普通的 HTTP 响应。",
    ),
    "A simulated container runs no program to connect to.": (
        "模擬容器不執行程式，沒有可連線的對象。",
        "模拟容器不运行程序，无法连接。",
    ),
    "This link has been used already; open it again from gpuyard.": (
        "此連結已使用過，請從 gpuyard 重新開啟。",
        "此链接已被使用，请从 gpuyard 重新打开。",
    ),
    "This link has expired or been used; open it again from gpuyard.": (
        "此連結已過期或已使用過，請從 gpuyard 重新開啟。",
        "此链接已过期或已被使用，请从 gpuyard 重新打开。",
    ),
    "This link is for another address; open it again from gpuyard.": (
        "此連結屬於另一個位址，請從 gpuyard 重新開啟。",
        "此链接属于另一个地址，请从 gpuyard 重新打开。",
    ),
    "You are not signed in to this page; open it again from gpuyard.": (
        "您尚未登入此頁面，請從 gpuyard 重新開啟。",
        "您尚未登录此页面，请从 gpuyard 重新打开。",
    ),
    "Nothing is at this address; open the page from gpuyard.": (
        "此位址沒有任何內容，請從 gpuyard 開啟頁面。",
        "此地址没有任何内容，请从 gpuyard 打开页面。",
    ),
    "Another site cannot use this page.": ("其他網站不能使用此頁面。", "其他网站不能使用此页面。"),
    "You have {} requests to this page under way.": (
        "您對此頁面已有 {} 個請求在進行中。",
        "您对此页面已有 {} 个请求在进行中。",
    ),
    "Standby": ("備援", "备用"),
    "This hub is a standby": ("這是備援 Hub", "这是备用 Hub"),
    "It takes over when the active hub stops. Until then, use the active hub's address.": (
        "作用中的 Hub 停止時，它會接手。在那之前，請使用作用中 Hub 的位址。",
        "主用 Hub 停止时，它会接管。在此之前，请使用主用 Hub 的地址。",
    ),
    "This page tries again by itself. Containers and tasks keep running.": (
        "此頁面會自動重試。容器與任務會繼續執行。",
        "此页面会自动重试。容器和任务会继续运行。",
    ),
}


def language_of(accept_language: str) -> str:
    """The first that gpuyard speaks, as in the web UI. Browsers list their reader's in order."""
    for tag in accept_language.lower().replace(" ", "").split(","):
        if re.match(r"en\b", tag):
            break
        if re.match(r"zh\b", tag):
            return "zh-Hant" if _TRADITIONAL.match(tag) else "zh-Hans"
    return "en"


def translated(text: str, language: str) -> str:
    """A text that is not known stays English."""
    if language != "en":
        for english, (traditional, simplified) in CHINESE.items():
            if found := re.fullmatch("(.+)".join(map(re.escape, english.split("{}"))), text):
                return (traditional if language == "zh-Hant" else simplified).format(*found.groups())
    return text
