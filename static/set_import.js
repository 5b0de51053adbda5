// What is saved must be what was previewed, so a change to the form takes the preview or its button away.

document.querySelector("#import").addEventListener("input", ({ target }) => {
  const preview = document.querySelector("#preview");
  if (preview.contains(target)) {
    const save = preview.querySelector("#save");
    if (save) Object.assign(save, { value: "preview", textContent: "Confirm these grades" });
  } else if (target.name !== "name") {
    preview.replaceChildren();
  }
});

// A new set is named after its file, unless someone has named it.
document.querySelector("#import").addEventListener("change", ({ target }) => {
  const name = target.form.elements.name;
  if (name && !name.value && target.files?.length) name.value = target.files[0].name.replace(/(\.\w+)?(\.gz)?$/, "");
});
