import type { Backlog, Overview } from '../view-types.ts'
import { renderTrafficCharts } from './charts.ts'
import {
  type Child,
  createElement,
  renderEmptyState,
  renderMuted,
  renderPanel,
  renderProperties,
  renderTable,
} from './dom.ts'
import {
  formatDateTime,
  formatDuration,
  formatNumber,
  formatTime,
  formatWaitsFor,
  renderBadge,
  renderStateBadge,
  type Tone,
} from './format.ts'
import { renderOperationLink } from './operations.ts'

type NodeView = Overview['nodes'][number]

const renderBanner = (tone: Tone, title: string, lines: Child[]): HTMLElement =>
  createElement(
    'div',
    { class: `status-banner ${tone}` },
    createElement('strong', {}, title),
    createElement('ul', {}, ...lines.map((line) => createElement('li', {}, line))),
  )

/** Only the overview lists the problems: on a phone, they would push any other page out of view. */
export function renderStatusBanner({ problems, backlog }: Overview, isOverview: boolean): HTMLElement {
  const link = createElement(
    'a',
    { href: '#/' },
    problems.length === 1 ? '1 problem' : `${problems.length} problems`,
  )
  if (problems.length > 0) return renderBanner('bad', 'Needs attention', isOverview ? problems : [link])
  const line = backlog?.reversalSummary.total
    ? 'The pending reversals are progressing normally.'
    : 'No reversal is pending.'
  return renderBanner('good', 'Nothing needs attention', [line])
}

export const renderOfflineBanner = (lastOverview: Overview | undefined): HTMLElement =>
  renderBanner('bad', 'The gateway is not responding', [
    lastOverview ? `Last response at ${formatTime(lastOverview.nowMs)} UTC. Retrying.` : 'Retrying.',
  ])

export const renderOverviewPage = (overview: Overview, cursor: number | undefined): Node[] => [
  createElement('div', { class: 'split' }, renderPendingReversals(overview.backlog), renderLinks(overview)),
  renderTrafficCharts(overview.traffic, cursor),
]

function renderPendingReversals(backlog: Backlog | null): HTMLElement {
  const title = 'Pending reversals'
  if (backlog === null)
    return renderPanel(title, null, renderEmptyState('Unknown while the store cannot be read.'))
  const { total, byStage, oldest } = backlog.reversalSummary
  const renderFigure = (name: string, value: string | number, tone = '') =>
    createElement(
      'div',
      {},
      createElement('dt', {}, name),
      createElement('dd', { class: value === 0 ? 'plain' : tone }, value.toLocaleString('en')),
    )
  const figures = createElement(
    'dl',
    { class: 'legend reversal-counts' },
    renderFigure('discrepancies', byStage.discrepancy, 'bad'),
    renderFigure('not sent yet', byStage.unsent),
    renderFigure('awaiting response', byStage.unanswered),
    renderFigure('awaiting confirmation', byStage.unconfirmed),
    oldest && renderFigure('oldest', formatDuration(oldest.ageMs)),
  )
  if (backlog.reversals.length === 0)
    return renderPanel(title, null, figures, renderEmptyState('No reversal is pending.'))
  const order = 'discrepancies first, then the oldest'
  const shownCount = backlog.reversals.length
  return renderPanel(
    title,
    renderMuted(total > shownCount ? `${shownCount} of ${formatNumber(total)}, ${order}` : order),
    figures,
    renderTable(
      backlog.reversals,
      [
        ['RRN', renderOperationLink],
        ['State', ({ state }) => renderStateBadge(state)],
        ['Client', ({ client }) => client, 'wide clipped'],
        ['Issuer', ({ issuer }) => issuer, 'wide clipped'],
        ['Waits for', formatWaitsFor, 'wide'],
        ['Sent', ({ attempts }) => String(attempts), 'wide right'],
        ['Amount', ({ amount, currency }) => `${amount} ${currency}`, 'wide right'],
        ['Age', ({ ageMs }) => formatDuration(ageMs), 'right'],
      ],
      ({ id }) => id,
    ),
  )
}

function renderLinks({ nodes, backlog }: Overview): HTMLElement {
  const renderNode = (node: NodeView) =>
    node.isAlive
      ? node.links.map((linkStatus) => renderLink(linkStatus, nodes.length > 1 ? node.name : null))
      : [
          renderSection(
            node.name,
            renderBadge('no heartbeat', 'bad'),
            renderProperties([['Last heartbeat', formatDateTime(node.lastSeenAt)]]),
          ),
        ]
  const webhookRows = backlog?.webhookQueues.map(({ client, count, oldestAgeMs }): [string, string] => [
    client,
    `${formatNumber(count)} queued, the oldest for ${formatDuration(oldestAgeMs)}`,
  ])
  return renderPanel(
    'Links',
    null,
    ...nodes.flatMap(renderNode),
    webhookRows &&
      renderSection(
        'Webhooks',
        webhookRows.length === 0 && renderMuted('none queued'),
        renderProperties(webhookRows),
      ),
  )
}

function renderLink(status: NodeView['links'][number], node: string | null): HTMLElement {
  const { name, signedOn, configured, circuit, address, inFlight, lastError } = status
  const isFullyConnected = signedOn >= configured
  const state =
    signedOn === 0
      ? renderBadge('down', 'bad')
      : circuit === 'open'
        ? renderBadge('not responding', 'bad')
        : renderBadge(isFullyConnected ? 'up' : 'partly up', isFullyConnected ? 'good' : 'warn')
  return renderSection(
    name,
    state,
    renderProperties([
      ['Node', node],
      ['Address', address],
      ['Connections', `${signedOn} of ${configured} signed on`],
      ['Circuit', createElement('span', { class: circuit === 'open' ? 'bad' : '' }, circuit)],
      ['In flight', formatNumber(inFlight)],
      ['Last error', !isFullyConnected && lastError],
    ]),
  )
}

const renderSection = (title: string, aside: Node | false, body: Node): HTMLElement =>
  createElement(
    'div',
    { class: 'link' },
    createElement('div', { class: 'heading' }, createElement('h3', {}, title), aside),
    body,
  )
