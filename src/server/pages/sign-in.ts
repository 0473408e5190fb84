import {html} from './html.js'
import type {Page} from './layout.js'
import {notice} from './parts.js'

/** `next` is the page to go on to, as `NAME?QUERY`. */
export function signInPage(next: string, problem?: string): Page {
  const body = html`<section class="card narrow">
    <form class="body" method="post" action="./sign-in">
      <h1>Sign in</h1>
      ${problem && notice(`${problem}.`, 'bad')}
      <input type="hidden" name="next" value="${next}" />
      <label>Token<input type="password" name="token" required autofocus autocomplete="current-password" /></label>
      <button class="primary">Sign in</button>
      <p class="dim small">
        You will see what the token may read. Whoever runs this server can make one with <code>sfa token create</code>.
      </p>
    </form>
  </section>`
  return {title: 'Sign in', body}
}
