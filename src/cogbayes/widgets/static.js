// Swaps pre-drawn frames as the controls move. static.py describes the data.
(async (root) => {
  const bytes = Uint8Array.from(atob(root.dataset.frames), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { pieces, frames, texts } = await new Response(stream).json();
  const inputs = [...root.querySelectorAll("input, select")];

  function show() {
    let index = 0;
    inputs.forEach((input, i) => {
      index = index * texts[i].length + Number(input.value);
      if (input.type === "range") {
        input.setAttribute("aria-valuetext", texts[i][input.value]);
        input.nextElementSibling.textContent = texts[i][input.value];
      }
    });
    const { panels, readout } = frames[index];
    root.querySelector(".explorer-panels").innerHTML = panels
      .map((panel) => `<div>${panel.map((piece) => pieces[piece]).join("")}</div>`)
      .join("");
    root.querySelector(".explorer-readout").textContent = readout;
  }

  root.addEventListener("input", show);
  root.querySelector("fieldset").disabled = false;
  show();
})(document.currentScript.parentElement);
