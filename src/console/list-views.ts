import type { AdminQueries } from '../admin/admin-queries.ts'
import { formatDifference } from '../admin/format-reconciliation.ts'
import { formatCurrency } from '../domain/money.ts'
import type { ActionView, ListName, ListView } from './view-types.ts'

const maxRowCount = 50

async function buildClientList(queries: AdminQueries): Promise<ListView> {
  const createActions = (subject: string, status: string): ActionView[] => {
    if (status === 'retired') return []
    return status === 'active'
      ? [
          {
            name: 'suspendClient',
            subject,
            label: 'Suspend',
            question: `Suspend ${subject}? Its new payments are rejected; its reversals are still accepted.`,
          },
        ]
      : [
          {
            name: 'resumeClient',
            subject,
            label: 'Resume',
            question: `Accept payments from ${subject} again?`,
          },
        ]
  }
  return {
    title: 'Clients',
    columns: ['Name', 'Status', 'Merchant id', 'Terminal'],
    rows: (await queries.listClients()).map(({ name, status, merchantId, terminal }) => ({
      key: name,
      cells: [name, status, merchantId, terminal],
      actions: createActions(name, status),
    })),
  }
}

async function buildWebhookList(queries: AdminQueries): Promise<ListView> {
  const rows: ListView['rows'] = []
  for (const { name: client, webhookUrl } of await queries.listClients()) {
    if (webhookUrl === null) continue
    for (const { id, tipo, creadoEn, datos, entrega } of await queries.listWebhookEvents(
      client,
      maxRowCount + 1,
    )) {
      const question = `Send the ${tipo} event of ${datos.rrn} to ${client} again now?`
      rows.push({
        key: id,
        cells: [
          creadoEn.slice(0, 19).replace('T', ' '),
          client,
          datos.rrn,
          tipo,
          entrega.estado,
          String(entrega.intentos),
          String(entrega.ultimoCodigoHttp ?? ''),
        ],
        actions: [{ name: 'redeliverWebhook', subject: `${client}/${id}`, label: 'Redeliver', question }],
      })
    }
  }
  return {
    title: 'Webhook events',
    note:
      rows.length > maxRowCount
        ? `The newest ${maxRowCount} are shown. "autorizador webhook list" shows earlier ones.`
        : 'Newest first.',
    columns: ['Time (UTC)', 'Client', 'RRN', 'Type', 'Delivery', 'Attempts', 'Last status'],
    rows: rows.sort((a, b) => (a.key < b.key ? 1 : -1)).slice(0, maxRowCount),
  }
}

async function buildCaseList(queries: AdminQueries): Promise<ListView> {
  const cases = await queries.listOpenCases(maxRowCount + 1)
  return {
    title: 'Open cases',
    note:
      cases.length > maxRowCount
        ? `The oldest ${maxRowCount} are shown. "autorizador case list" shows more.`
        : 'Oldest first.',
    columns: ['Issuer', 'Statement', 'Difference', 'Notes'],
    rows: cases.slice(0, maxRowCount).map((openCase) => {
      const { id: subject, issuer, file, rrn, notes } = openCase
      return {
        key: subject,
        cells: [
          issuer,
          file,
          formatDifference(openCase),
          notes.map(({ actor, text }) => `${actor}: ${text}`).join('; '),
        ],
        actions: [
          {
            name: 'annotateCase',
            subject,
            label: 'Add a note',
            question: `Add a note to the case of ${rrn}?`,
            textLabel: 'Note',
          },
          {
            name: 'closeCase',
            subject,
            label: 'Close the case',
            question: `Close the case of ${rrn}? No operation changes.`,
            textLabel: 'How it was resolved',
          },
        ],
      }
    }),
  }
}

async function buildBatchList(queries: AdminQueries): Promise<ListView> {
  const rows = (await queries.listBatches(maxRowCount)).flatMap(
    ({ issuer, batch, businessDate, currencies }) => {
      const results = currencies?.map(({ currency, status, gateway, host }) => [
        formatCurrency(currency),
        status.replace('_', ' '),
        gateway.net,
        host?.net ?? '',
      ])
      const currencyCells = results?.length ? results : [['', currencies ? 'empty' : 'totalling']]
      return currencyCells.map((cells) => ({
        key: `${issuer} ${batch} ${cells[0]}`,
        cells: [issuer, String(batch), businessDate, ...cells],
        actions: [],
      }))
    },
  )
  return {
    title: 'Settlement batches',
    note: `The last ${maxRowCount} of each issuer. Net is credits less debits.`,
    columns: ['Issuer', 'Batch', 'Business date', 'Currency', 'Status', 'Net', "The host's net"],
    rows,
  }
}

export const listBuilders: Record<ListName, (queries: AdminQueries) => Promise<ListView>> = {
  batches: buildBatchList,
  cases: buildCaseList,
  clients: buildClientList,
  webhooks: buildWebhookList,
}
