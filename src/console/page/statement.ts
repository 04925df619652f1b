import type { Overview } from '../view-types.ts'
import { describeFailure } from './actions.ts'
import { fetchJson } from './api.ts'
import { createElement, getElement } from './dom.ts'

/** A problem that the page finds before it sends anything. */
class InputError extends Error {}

function buildQuery(values: FormData, file: File, apply: boolean): URLSearchParams {
  const query = new URLSearchParams({
    issuer: String(values.get('issuer')),
    name: file.name,
    writtenAtMs: String(file.lastModified),
    apply: String(apply),
  })
  for (const name of ['from', 'to'])
    if (values.get(name)) query.set(`${name}Ms`, String(Date.parse(`${values.get(name)}Z`)))
  return query
}

async function uploadStatement(values: FormData, apply: boolean, overview: Overview): Promise<string> {
  const file = values.get('file') as File
  if (Boolean(values.get('from')) !== Boolean(values.get('to')))
    throw new InputError('Enter both From and To.')
  if (file.size > overview.maxStatementBytes)
    throw new InputError(
      `The file is over ${overview.maxStatementBytes / 2 ** 20} MiB. Use "autorizador reconcile".`,
    )
  const body = await file.arrayBuffer().catch(() => {
    throw new InputError('The file has changed or cannot be read. Choose it again.')
  })
  const { lines } = await fetchJson<{ lines: string[] }>(`statements?${buildQuery(values, file, apply)}`, {
    method: 'POST',
    headers: { 'content-type': 'application/octet-stream', 'x-csrf-token': overview.csrfToken },
    body,
  })
  return lines.join('\n')
}

/** Runs the upload dialog. A statement can be applied only after a preview of the same file and period. */
export function handleStatementUploads(getOverview: () => Overview | undefined): void {
  const dialog = getElement<HTMLDialogElement>('statement')
  const form = getElement<HTMLFormElement>('statement-form')
  const applyButton = getElement<HTMLButtonElement>('statement-apply')
  const report = getElement('statement-report')

  function showReport(text: string, tone = ''): void {
    Object.assign(report, { textContent: text, className: tone, scrollTop: 0 })
    applyButton.disabled = true
  }

  getElement('statement-open').addEventListener('click', () => {
    // While an upload runs, the form is inert and must keep the values that its report is about.
    if (!form.inert) {
      const names = getOverview()?.nodes[0]?.links.map(({ name }) => name) ?? []
      // Of several issuers none is preselected, so that a statement is not applied to the first by oversight.
      const options = names.length > 1 ? ['', ...names] : names
      getElement('statement-issuer').replaceChildren(
        ...options.map((name) => createElement('option', {}, name)),
      )
      form.reset()
      showReport('')
    }
    dialog.showModal()
  })
  getElement('statement-close').addEventListener('click', () => dialog.close())
  form.addEventListener('input', () => showReport(''))

  form.addEventListener('submit', async (event) => {
    event.preventDefault()
    const overview = getOverview()
    if (overview === undefined) return
    const apply = event.submitter === applyButton
    showReport(apply ? 'Applying…' : 'Reading…')
    form.inert = true
    try {
      showReport(await uploadStatement(new FormData(form), apply, overview))
      applyButton.disabled = apply
    } catch (error) {
      showReport(error instanceof InputError ? error.message : describeFailure(error), 'bad')
    }
    form.inert = false
    report.focus()
  })
}
