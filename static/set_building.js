// Ticking a whole list, and not losing what was typed into one.

for (const all of document.querySelectorAll("[data-tick-all]")) {
  all.addEventListener("change", () => {
    for (const tick of all.form.querySelectorAll("[name=tick]")) tick.checked = all.checked;
  });
}

for (const form of document.querySelectorAll("form[data-guard]")) {
  let unsaved = "unsaved" in form.dataset;
  form.addEventListener("input", ({ target }) => (unsaved ||= target.matches("tbody :not([type=checkbox])")));
  form.addEventListener("submit", (event) => {
    const wholesale = event.submitter.value !== "save" && form.elements.scope.value === "all";
    const question = `${event.submitter.textContent}: ${form.elements.scope.selectedOptions[0].text.toLowerCase()}?`;
    if (wholesale && !confirm(question)) event.preventDefault();
    else unsaved = false;
  });
  // Enter would otherwise press the form's first button, which saves the rows and sets no class.
  form.elements.new_class.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    form.requestSubmit(form.querySelector("button[value=class]"));
  });
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
}
