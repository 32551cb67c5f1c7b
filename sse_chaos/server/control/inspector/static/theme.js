// Light or dark as the system has it, unless the reader picks one.

import { parameter, setParameter } from "./address.js";
import { field } from "./dom.js";

export function offerThemes() {
  const select = field("theme");
  select.value = ["light", "dark"].find((theme) => theme === parameter("theme")) ?? "";
  document.documentElement.dataset.theme = select.value;
  select.onchange = () => {
    document.documentElement.dataset.theme = select.value;
    setParameter("theme", select.value);
  };
}
