// Trying suggestions, and saving a post.

import { $, ask, counted, element, update } from "./page.js";
import { TagField } from "./tag-field.js";

const form = $("#try form");
const { user, resource, title, algorithm, save } = form.elements;
const name = (text) => element("bdi", {}, text);

let run;
let userIsOurs = true; // until the reader has typed or picked one
let asking = 0; // how many questions are under way
let saving = false;

const field = new TagField($("#tags"), { suggest, inline: true });

async function suggest({ prefix, given }, signal) {
  if (!run) return [];
  const question = { user: user.value, resource: resource.value, title: title.value, algorithm: algorithm.value };
  asking++;
  try {
    const [answer, { users: [known], min_people: people }] = await Promise.all([
      ask(`runs/${run.run}/suggest`, { ...question, prefix, given, k: 8 }),
      ask(`runs/${run.run}/users?${new URLSearchParams(question.user && { user: question.user })}`),
    ]);
    if (signal.aborted) return [];
    const who = question.user && known;
    update($("#who"), !question.user ? ["With no user, these are a stranger's suggestions."]
      : who ? [name(question.user), ` has ${counted(who.posts, "post")}.`]
      : [name(question.user), " is unknown in this run, and gets a stranger's suggestions."]);
    update($("#answered"), [answer.suggestions.length ? `Ranked by ${answer.algorithm}.` : whyNothing(who, prefix, given, people)]);
    return answer.suggestions.map(({ tag, score, why }) => ({ tag, why: [why, score.toFixed(3)].filter(Boolean).join(" · ") }));
  } catch (error) {
    if (signal.aborted) return [];
    update($("#who"), []);
    update($("#answered"), [`No suggestions: ${error.message}`]);
    return [];
  } finally {
    asking--;
  }
}

function whyNothing(known, prefix, given, people) {
  if (prefix) return "No tag on offer matches what is typed. Enter adds it as it is.";
  if (given.length) return "No more tags are on offer beside those chosen.";
  if (run.posts === 0) return "Nothing to suggest: the run has no posts.";
  if (known) return "Nothing to suggest: neither this user's tags nor any shared one may be offered.";
  const enough = people > 1 ? `${people} people have` : "somebody has";
  return `Nothing to suggest to a stranger, who gets a tag once ${enough} used it in public ` +
    "(unless the run's vocabulary says otherwise). Try one of the users above.";
}

async function offerUsers() {
  const asked = run;
  const { users } = await ask(`runs/${run.run}/users`).catch(() => ({ users: [] }));
  if (run?.run !== asked.run || run.id !== asked.id) return;
  // Buttons that changed with each post of a busy run could not be hit.
  if ($("#users").matches(":hover, :focus-within") && $("#users button")) return;
  const buttons = users.map((it) => element("button", { type: "button", value: it.user }, name(it.user)));
  update($("#users"), buttons.length ? ["Try ", ...buttons] : []);
  if (userIsOurs && !user.value && users.length) user.value = users[0].user;
}

/** Another run, or none: nothing of the last one may stay. */
export function clearTrying() {
  run = undefined;
  if (userIsOurs) user.value = "";
  for (const part of ["#users", "#who", "#answered", "#saved"]) update($(part), []);
  update(algorithm, [new Option("the run's default", "")]);
  field.tags = [];
}

export async function showTrying(latest, report) {
  run = latest;
  const algorithms = Object.keys(report?.results ?? {}).filter((it) => it !== "served");
  if (algorithms.length) update(algorithm, [new Option("the run's default", ""), ...algorithms.map((it) => new Option(it, it))]);
  const refusal = report?.protocol === "paper" ? "A paper run takes no posts."
    : run.status === "running" ? "The run takes posts once its replay has ended." : "";
  save.disabled = Boolean(refusal);
  update($("#saving"), [refusal || "It becomes a real post of this run, in place of any by this user on this resource."]);
  await offerUsers();
  if (!asking) await field.refresh();
}

$("#users").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  [user.value, userIsOurs] = [button.value, false];
  field.refresh();
});
user.addEventListener("input", () => (userIsOurs = false));
for (const input of [user, resource, title, algorithm]) input.addEventListener("input", () => field.refresh());

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (saving || !run) return;
  const post = {
    user: user.value,
    resource: resource.value || `dashboard:${new Date().toISOString()}`,
    title: title.value || null,
    tags: field.tags,
  };
  saving = true;
  try {
    await ask(`runs/${run.run}/posts`, post, 30);
    update($("#saved"), [`Saved ${counted(post.tags.length, "tag")} on `, name(post.resource), "."]);
    resource.value = title.value = "";
    field.tags = [];
  } catch (error) {
    update($("#saved"), [`Saving failed: ${error.message}`]);
  }
  saving = false;
});
