import { parse } from 'csv-parse/sync'
import { formatMoney } from '../../domain/money.ts'
import { formatTraceLine, replaceControlCharacters } from '../../issuer-sim/format-message.ts'
import type {
  BookView,
  FaultOptions,
  FaultView,
  KeyChangeResult,
  OperationView,
  ReceivedMessage,
} from '../../issuer-sim/index.ts'
import { formatAddress } from '../../runtime/network.ts'
import { formatTable } from '../output.ts'

interface ControlOptions extends Omit<FaultOptions, 'count' | 'mti'> {
  httpHost?: string
  httpPort?: number
  json?: boolean
  count?: number | 'all'
  mti?: string
  rrn?: string
  from?: string
  journal?: boolean
  to?: string
}

/** Keyed by subcommand name. */
export const controlCommands = {
  emit: emitFault,
  faults: listFaults,
  clear: clearFaults,
  reset: resetSimulator,
  'change-key': changeKey,
  book: printLedger,
  operations: listOperations,
  messages: listMessages,
  statement: printStatement,
}

async function emitFault(options: ControlOptions, fault: string): Promise<void> {
  const { count, rate, mti, pan, applied, delayMs } = options
  const response = await sendControlRequest(options, 'POST', 'faults', {
    fault,
    count,
    rate,
    mti,
    pan,
    applied,
    delayMs,
  })
  await printResponse(options, response, ({ description }: FaultView) => [`Emitting ${description}.`])
}

async function listFaults(options: ControlOptions): Promise<void> {
  await printResponse(
    options,
    await sendControlRequest(options, 'GET', 'faults'),
    (activeFaults: FaultView[]) => activeFaults.map(({ description }) => description),
  )
}

async function clearFaults(options: ControlOptions): Promise<void> {
  await printResponse(
    options,
    await sendControlRequest(options, 'DELETE', 'faults'),
    ({ cleared }: { cleared: number }) => [`Faults cleared: ${cleared}.`],
  )
}

async function changeKey(options: ControlOptions): Promise<void> {
  const response = await sendControlRequest(options, 'POST', 'key-changes')
  await printResponse(options, response, ({ kcv, isAccepted, responseCode }: KeyChangeResult) => [
    isAccepted
      ? `The gateway accepted the key with KCV ${kcv}.`
      : `The key is unchanged; the gateway's response code: ${responseCode ?? 'none'}.`,
  ])
}

async function resetSimulator(options: ControlOptions): Promise<void> {
  await printResponse(options, await sendControlRequest(options, 'POST', 'reset'), () => [
    'Cleared the ledger and the messages, and restored the wallets and the startup faults.',
  ])
}

async function printLedger(options: ControlOptions): Promise<void> {
  await printResponse(options, await sendControlRequest(options, 'GET', 'book'), (view: BookView) => [
    ...formatTable(
      ['Account', 'Since opening'],
      view.accounts.map(({ name, currency, openingMinor, balanceMinor }) => [
        name,
        formatMoney(balanceMinor - openingMinor, currency),
      ]),
    ),
    `Operations: ${view.operations}. Received more than once: ${view.receivedMoreThanOnce}.`,
    view.balanced ? 'The ledger balances.' : 'The ledger does NOT balance.',
  ])
}

async function listOperations(options: ControlOptions): Promise<void> {
  const response = await sendControlRequest(options, 'GET', 'operations', { rrn: options.rrn })
  await printResponse(options, response, (views: OperationView[]) =>
    formatTable(
      ['RRN', 'Kind', 'Card', 'Code', 'Requested', 'Outstanding', 'Received', 'Reversals'],
      views.map((view) => [
        view.rrn,
        view.kind,
        view.card,
        view.responseCode ?? '-',
        formatMoney(view.requestedMinor, view.currency),
        formatMoney(view.standingMinor, view.currency),
        String(view.timesReceived),
        String(view.reversalsReceived),
      ]),
    ),
  )
}

async function listMessages(options: ControlOptions): Promise<void> {
  const response = await sendControlRequest(options, 'GET', 'messages', {
    rrn: options.rrn,
    mti: options.mti,
  })
  await printResponse(options, response, (received: ReceivedMessage[]) =>
    received.map((message) => {
      const { receivedAt, fault, answer, problem } = message
      const notes = [
        problem,
        fault && `fault ${fault}`,
        answer ? `response ${answer.fields[39]}` : 'no response',
      ]
      return formatTraceLine(Date.parse(receivedAt), 'in', message, notes.filter(Boolean).join('; '))
    }),
  )
}

async function printStatement(options: ControlOptions): Promise<void> {
  const csv = await (
    await sendControlRequest(options, 'GET', 'statement', {
      from: options.from,
      to: options.to,
      journal: options.journal,
    })
  ).text()
  console.log(options.json ? JSON.stringify(parse(csv, { columns: true })) : csv.trimEnd())
}

async function sendControlRequest(
  options: ControlOptions,
  method: string,
  route: string,
  parameters = {},
): Promise<Response> {
  const address = formatAddress({ host: options.httpHost ?? '127.0.0.1', port: options.httpPort ?? 8584 })
  const definedParameters = Object.entries<string>(parameters).filter(([, value]) => value !== undefined)
  const query = method === 'GET' ? `?${new URLSearchParams(definedParameters)}` : ''
  const unreachableMessage = `no simulator serves HTTP on ${address}; start one with \`autorizador sim --http-port PORT\`, and give that --http-port here`
  const response = await fetch(`http://${address}/sim/${route}${query}`, {
    method,
    body: method === 'POST' ? JSON.stringify(parameters) : undefined,
    redirect: 'error',
    signal: AbortSignal.timeout(120_000),
  }).catch(() => {
    throw new Error(unreachableMessage)
  })
  if (response.ok) return response
  const errorBody = (await response.json().catch(() => ({}))) as { code?: string; message?: string }
  throw new Error(
    errorBody.code && errorBody.message ? replaceControlCharacters(errorBody.message) : unreachableMessage,
  )
}

async function printResponse<View>(
  { json }: ControlOptions,
  response: Response,
  formatLines: (view: View) => string[],
): Promise<void> {
  const view = (await response.json()) as View
  const lines = json ? [JSON.stringify(view)] : formatLines(view).map(replaceControlCharacters)
  console.log(lines.join('\n') || 'None.')
}
