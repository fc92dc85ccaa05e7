const form = document.querySelector(".filters");
const entries = [...document.querySelectorAll(".entry")].map((element) => ({
  element,
  text: element.querySelector("blockquote").textContent.toLowerCase(),
  values: JSON.parse(element.dataset.values),
}));

function filter() {
  const sought = form.querySelector("input").value.trim().toLowerCase();
  const chosen = [...form.querySelectorAll("select")].filter((select) => select.value);
  for (const { element, text, values } of entries) {
    element.hidden = !(text.includes(sought) && chosen.every((select) => values[select.name].includes(select.value)));
  }
  const shown = entries.filter(({ element }) => !element.hidden).length;
  form.querySelector("output").value = `${shown} of ${entries.length} passages`;
}

if (form) {
  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  filter();
}
