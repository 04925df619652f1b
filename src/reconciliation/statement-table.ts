import Database from 'better-sqlite3'

/** The outstanding amount that a statement lists for one RRN. */
export interface StatementRow {
  readonly rrn: string
  readonly line: number
  readonly amountMinor: number
  readonly currency: string
}

/** The unsigned sums of an RRN's rows. */
export interface Postings {
  readonly debitMinor: number
  readonly creditMinor: number
  /** Rows that have a reversal's type, and no sign or side. */
  readonly reversalMinor: number
}

export interface PostingRow extends Postings, Omit<StatementRow, 'amountMinor'> {}

/** The rows of one RRN. `line` is that of the first, and `amountMinor` is their net amount. */
export interface ListedRow extends StatementRow, Postings {}

/**
 * The magnitude of the net amount, so that it does not matter whether the bank shows a sale as a debit or a credit.
 * Beside a credit, an unsigned reversal is a debit: it restores the amount that the credit removed.
 */
export const getNetMinor = ({ debitMinor, creditMinor, reversalMinor }: Postings): number =>
  Math.abs(debitMinor - creditMinor + (creditMinor > 0 ? reversalMinor : -reversalMinor))

type TableRow = [rrn: string, line: number, currency: string, debit: number, credit: number, reversal: number]

function toListedRow([rrn, line, currency, debitMinor, creditMinor, reversalMinor]: TableRow): ListedRow {
  const amountMinor = getNetMinor({ debitMinor, creditMinor, reversalMinor })
  return { rrn, line, currency, amountMinor, debitMinor, creditMinor, reversalMinor }
}

const pageSize = 250
const selectRows = 'SELECT rrn, line, currency, debit, credit, reversal FROM rows'

/** A statement's rows by RRN, in an anonymous temporary file, so that memory does not grow with the statement. */
export class StatementTable implements Disposable {
  readonly #database = new Database('').exec(`
    PRAGMA journal_mode = OFF;
    CREATE TABLE rows (rrn TEXT PRIMARY KEY, line, currency TEXT, debit, credit, reversal, isTaken) WITHOUT ROWID;
    BEGIN`)
  readonly #insert = this.#database.prepare('INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?, ?, ?, 0)')
  readonly #addPostings = this.#database.prepare(
    'UPDATE rows SET debit = debit + ?, credit = credit + ?, reversal = reversal + ? WHERE rrn = ?',
  )
  readonly #select = this.#database.prepare<[string], TableRow>(`${selectRows} WHERE rrn = ?`).raw()
  readonly #markTaken = this.#database.prepare('UPDATE rows SET isTaken = 1 WHERE rrn = ?')
  readonly #selectRemaining = this.#database
    .prepare<[string], TableRow>(`${selectRows} WHERE rrn > ? AND NOT isTaken ORDER BY rrn LIMIT ${pageSize}`)
    .raw()

  /** If a row with `rrn` exists, adds the amounts to that row, and returns its previous value. */
  addRow({ rrn, line, currency, debitMinor, creditMinor, reversalMinor }: PostingRow): ListedRow | undefined {
    if (this.#insert.run(rrn, line, currency, debitMinor, creditMinor, reversalMinor).changes)
      return undefined
    const previous = this.findRow(rrn)
    this.#addPostings.run(debitMinor, creditMinor, reversalMinor, rrn)
    return previous
  }

  /** Also finds a row that has been taken. */
  findRow(rrn: string): ListedRow | undefined {
    const row = this.#select.get(rrn)
    return row && toListedRow(row)
  }

  takeRow(rrn: string): ListedRow | undefined {
    const row = this.findRow(rrn)
    if (row !== undefined) this.#markTaken.run(rrn)
    return row
  }

  /** Yields the rows that `takeRow` has not returned. */
  *readRemainingPages(): Generator<ListedRow[]> {
    let page = this.#selectRemaining.all('')
    for (; page.length > 0; page = this.#selectRemaining.all(page.at(-1)?.[0] ?? ''))
      yield page.map(toListedRow)
  }

  [Symbol.dispose](): void {
    this.#database.close()
  }
}
