import type { OperationDetail } from '../view-types.ts'
import { renderActions } from './actions.ts'
import { createElement, renderMuted, renderPanel, renderProperties } from './dom.ts'
import {
  formatDateTime,
  formatWaitsFor,
  renderBadge,
  renderStateBadge,
  renderUntrustedText,
} from './format.ts'
import { renderBackLink, renderOperationsTable, renderStateBadges } from './operations.ts'

type Entry = OperationDetail['timeline'][number]

const renderCode = (text: string | null | undefined): HTMLElement | null =>
  text ? createElement('code', {}, text) : null

export function renderOperationPage(operation: OperationDetail): Node[] {
  const { kind, amount, related, timeline, createdAtMs } = operation
  return [
    createElement(
      'div',
      { class: 'title' },
      createElement('h1', {}, `${kind} ${amount}`),
      operation.requested !== amount && renderMuted(`of ${operation.requested} requested`),
      renderStateBadges(operation),
      renderBackLink(),
    ),
    createElement(
      'div',
      { class: 'split' },
      createElement(
        'div',
        { class: 'stack' },
        renderPanel(
          'Timeline',
          renderMuted('UTC · card data and private fields masked'),
          createElement(
            'ol',
            { class: 'timeline' },
            ...timeline.map((entry) => renderTimelineEntry(entry, createdAtMs)),
          ),
        ),
        related.length > 0 && renderPanel('Related operations', null, renderOperationsTable(related)),
      ),
      createElement('div', { class: 'stack summary' }, renderReversal(operation), renderSummary(operation)),
    ),
  ]
}

function renderSummary(operation: OperationDetail): HTMLElement {
  const { result } = operation
  return renderPanel(
    'Operation',
    null,
    renderProperties([
      ['Id', renderCode(operation.id)],
      ['RRN', renderCode(operation.rrn)],
      ['Issuer RRN', renderCode(operation.hostRrn)],
      ['STAN', renderCode(operation.stan)],
      ['Created', formatDateTime(operation.createdAtMs)],
      ['Client', `${operation.client} (${operation.channel})`],
      ['Reference', renderUntrustedText(operation.reference)],
      ['Key', renderUntrustedText(operation.key)],
      ['Card', renderCode(operation.card)],
      ['Issuer', operation.issuer],
      ['Code', result && `${result.code}, ${result.cause.replaceAll('_', ' ')}`],
      ['Usual meaning', result?.meaning],
      ['Authorization', renderCode(result?.authorizationCode)],
      ['Approved', operation.approved],
      ['Authorized total', operation.authorized],
      ['Captured', operation.captured],
      ['Final capture', operation.isNonFinalCapture ? 'No' : null],
      ['Released', operation.released],
      [
        operation.expiry?.isExpired ? 'Expired' : 'Expires',
        operation.expiry && formatDateTime(operation.expiry.atMs),
      ],
      ['Refunded', operation.refunded],
      ...operation.paymentData.map(([label, text]): [string, ReturnType<typeof renderUntrustedText>] => [
        label,
        renderUntrustedText(text),
      ]),
      ['Latency', result && `${result.latencyMs} ms`],
      ['Trace', renderCode(operation.traceId)],
    ]),
  )
}

function renderReversal({ reversal, actions }: OperationDetail): HTMLElement | null {
  if (reversal === null) return null
  const { state, owedAt, attempts, round, nextTryAt, id } = reversal
  return renderPanel(
    'Reversal',
    renderStateBadge(state),
    renderProperties([
      ['Scheduled at', formatDateTime(owedAt)],
      ['Messages sent', String(attempts)],
      ['Cycle', String(round)],
      ['Waits for', formatWaitsFor(reversal)],
      [state === 'REVERSADA' ? 'Next recheck' : 'Next attempt', nextTryAt && formatDateTime(nextTryAt)],
    ]),
    renderActions(actions),
    state === 'DISCREPANCIA' &&
      createElement(
        'p',
        { class: 'advice' },
        "The issuer's ledger does not show this reversal. Resolve it with the issuer, then record the evidence:",
        renderCode(`autorizador reversal resolve ${id} --evidence TEXT`),
      ),
  )
}

function renderTimelineEntry({ at, event, mti, text, fields }: Entry, createdAtMs: number): HTMLElement {
  const isSameDay = at.slice(0, 10) === formatDateTime(createdAtMs).slice(0, 10)
  const isSent = event === 'sent'
  const renderField = ({ path, name, value }: Entry['fields'][number]) =>
    createElement(
      'div',
      {},
      createElement('dt', {}, createElement('span', { class: 'mono' }, path), name),
      createElement('dd', { class: 'mono' }, value),
    )
  return createElement(
    'li',
    { class: event },
    createElement(
      'time',
      { class: 'mono muted', datetime: at },
      !isSameDay && `${at.slice(0, 10)} `,
      at.slice(11, 23),
    ),
    createElement(
      'div',
      {},
      createElement(
        'p',
        { class: 'event' },
        event !== 'note' &&
          renderBadge(isSent ? `${mti} sent` : `${mti} received`, isSent ? 'accent' : 'second'),
        renderUntrustedText(text),
      ),
      fields.length > 0 && createElement('dl', { class: 'fields' }, ...fields.map(renderField)),
    ),
  )
}
