// `harness ui` adds this to MLflow's page. MLflow shows a link's columns only once, and loses them
// on Back, on a reload and through its breadcrumb. So the link's view also becomes the view that
// this browser remembers. If MLflow renames these keys, it behaves as it does without the script.
(() => {
  localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true"; // it hides the scores

  async function keepView() {
    const experiment = location.hash.match(/^#\/experiments\/(\d+)\/runs/)?.[1];
    const query = new URLSearchParams(location.hash.split("?")[1]);
    const key = query.get("viewStateShareKey");
    if (!experiment || !key || query.has("searchFilter")) return;
    const reply = await fetch(`ajax-api/2.0/mlflow/experiments/get?experiment_id=${experiment}`);
    const tags = (await reply.json()).experiment?.tags ?? [];
    const tag = tags.find((each) => each.key === `mlflow.sharedViewState.${key}`);
    const state = tag && JSON.parse(tag.value).state;
    if (!state?.includes("mlflow.parentRunId")) return; // a view of the user's own
    const view = JSON.parse(state);
    const place = `MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`;
    const own = JSON.parse(localStorage[place] ?? "{}");
    const selectedColumns = [...new Set([...view.selectedColumns, ...(own.selectedColumns ?? [])])];
    localStorage[place] = JSON.stringify({ ...own, ...view, selectedColumns });
  }

  addEventListener("hashchange", keepView);
  keepView();
})();
