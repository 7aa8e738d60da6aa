"""What would keep someone from using the page as it stands: with a screen reader, poor sight or no mouse."""

from playwright.sync_api import expect

from tests.web.tour import WEB

# A rule's impact is known beforehand, so those that can find nothing serious need not run.
AXE = """async ([scope, impacts]) => {
    const isLeftOut = tag => axe._audit.tagExclude.includes(tag);
    const runOnly = axe._audit.rules
        .filter(({ enabled, tags, impact }) => enabled && impacts.includes(impact) && !tags.some(isLeftOut))
        .map(({ id }) => id);
    const { violations } = await axe.run(scope, { runOnly, resultTypes: ["violations"], selectors: false });
    return violations.flatMap(({ id, impact, nodes }) =>
        nodes.map(({ html, any }) => `${impact} ${id}: ${html.slice(0, 160)} ${any[0]?.message ?? ""}`));
}"""
KEYBOARD = """async scope => {
    const TABBABLE = ":is(a[href], button, input, select, textarea, summary, [tabindex]):not([tabindex='-1'])";
    const PRESSES = ["onClick", "onDoubleClick", "onPointerDown", "onMouseDown"];
    const named = element => element.outerHTML.slice(0, 160);
    const all = [...document.querySelectorAll(`${scope} *`)]
        .filter(each => each.checkVisibility({ visibilityProperty: true }));
    const props = element => element[Object.keys(element).find(key => key.startsWith("__reactProps"))] ?? {};

    // The part that Tab reaches may lie around what is clicked, or within it. Arrow keys serve the rest.
    const mouseOnly = all
        .filter(each => each.matches("a[href]") || PRESSES.some(on => props(each)[on]))
        .filter(each => !each.querySelector(TABBABLE) && !each.closest("label, .ant-select, .ant-input-number"))
        .filter(each => !each.closest("a[href], button")?.matches(TABBABLE) && !each.matches(TABBABLE))
        .filter(each => !each.closest("[role=tablist], [role=application], [role=menu]"))
        .filter(each => !each.closest(".popup-anchor, .ant-tabs-nav-operations"))
        .filter(each => !each.matches(".timeline-track:has([tabindex='0']) .work-bar"))
        .filter(each => !each.matches(".week .day")); // its heading has a button that does the same

    const ring = element =>
        [element, element.parentElement, element.parentElement.parentElement, element.closest("label, .ant-select")]
            .filter(Boolean)
            .map(part => getComputedStyle(part))
            .map(({ outlineStyle, boxShadow, borderColor }) => [outlineStyle, boxShadow, borderColor])
            .join();
    // One of each kind, as focusing has the page styled anew.
    window.ringed ??= new Set();
    const ringless = [];
    for (const each of all) {
        const kind = [each.tagName, each.role, each.className, each.parentElement?.className].join();
        if (!each.isConnected || !each.matches(TABBABLE) || each.matches(".xterm *") || ringed.has(kind)) continue;
        await document.activeElement.blur(); // React draws in a microtask
        const before = each.isConnected && ring(each);
        await each.focus({ preventScroll: true, focusVisible: true });
        if (document.activeElement !== each) continue; // it is disabled, or a live update has taken it away
        ringed.add(kind);
        if (ring(each) === before) ringless.push(each);
    }
    document.activeElement.blur();
    return [...mouseOnly.map(each => `mouse only: ${named(each)}`), ...ringless.map(each => `no ring: ${named(each)}`)];
}"""
# A date takes several presses of Tab, and a group of radio buttons one.
WATCH_TABS = """dialog => {
    const isStop = each => each.tabIndex >= 0 && each.checkVisibility({ visibilityProperty: true })
        && each.matches(":is(a[href], button, input, select, textarea, summary, [tabindex]):not(:disabled)");
    const stop = each => (each.type === "radio" && each.closest("[role=radiogroup]")) || each;
    const ahead = new Set([...dialog.querySelectorAll("*")].filter(isStop).map(stop));
    return () => {
        const focused = document.activeElement;
        if (focused !== document.body && !focused.contains(dialog) && !dialog.contains(focused))
            return [`Tab leaves the dialog: ${focused.outerHTML.slice(0, 160)}`];
        ahead.delete(stop(focused));
        const left = [...ahead].filter(each => each.checkVisibility() && !each.disabled); // a form redraws itself
        return left.map(each => `Tab misses: ${each.outerHTML.slice(0, 160)}`);
    };
}"""
MOST_TABS = 80
SERIOUS = ["serious", "critical"]


def axe_faults(page, scope="html", impacts=SERIOUS):
    if not page.evaluate("'axe' in window"):
        page.evaluate((WEB / "node_modules/axe-core/axe.min.js").read_text())
    return page.evaluate(AXE, [scope, impacts])


def keyboard_faults(page, scope="body"):
    page.keyboard.press("Shift")  # a browser draws rings only for one who last used a key
    return page.evaluate(KEYBOARD, scope)


def dialog_faults(page, opener):
    """The open dialog must have the focus, let Tab reach all of it, close on Esc and give the focus back."""

    def unless(holds, fault):
        try:
            holds()
        except AssertionError:
            return [fault]
        return []

    dialog = page.get_by_role("dialog")
    faults = unless(expect(page.locator(".ant-modal-wrap:focus-within")).to_be_attached, "the dialog takes no focus")
    watch = dialog.evaluate_handle(WATCH_TABS)
    for _ in range(MOST_TABS):
        page.keyboard.press("Tab")
        missed = watch.evaluate("look => look()")
        if not missed or missed[0].startswith("Tab leaves"):
            break
    faults += missed + keyboard_faults(page, ".ant-modal")
    page.keyboard.press("Escape")
    stays = unless(expect(dialog).not_to_be_attached, "Esc does not close the dialog")
    return faults + (stays or unless(expect(opener).to_be_focused, "the focus does not return"))
