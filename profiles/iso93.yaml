# ISO 8583:1993.
edition: 1993
dialect: iso93-ascii
timeZone: UTC
acquirerId: "999999"

reversalFields: [2, 3, 12, 14, 32, 37, 38, 41, 42, 49]
partialApprovalReversal: requested
replacementAmount: remainder
networkCodes: { signOn: "801", signOff: "802", echo: "831" }
cutoverCode: "821"

responseCodes:
  approved: ["000", "001", "003", "004", "005", "007", "900", "901"]
  partial: ["002", "006"]
  declined: []
  uncertain: ["907", "909", "910", "911", "912", "913", "923"]
reversalResponseCodes:
  accepted: ["400", "000", "480"]
  notFound: ["914"]
  duplicate: ["913"]
  temporary: ["903", "906", "907", "908", "909", "910", "911", "912", "921", "922", "923"]
inquiryResponseCodes: { found: ["600", "000"], notFound: ["914"] }
networkResponseCodes: { accepted: ["800", "000"] }

response:
  code: "{39}"
  approvalCode: "{38}"
  amount: "{4}"
  currency: "{49}"
  businessDate: "{28|15}"
  settlementCode: { value: "{39}", map: { "500": "1", "501": "2", "503": "2" } }

messages:
  request:
    replace: [7, 11, 32, 37]
    fields:
      7: "{transmissionTime}"
      11: "{stan}"
      12: "{localDateTime}"
      22: # Position 5 is the cardholder's presence (4: standing authorization), 6 the card's, and 7 the input mode
        - {
            value: "{channel}",
            map: { TELEFONO: "100030S00110", PRESENCIAL: "100000S00110" }, # S: credential on file
            when: { initiator: present },
          }
        - { value: "{channel}", map: { TELEFONO: "100030100110", PRESENCIAL: "100001100110" } }
        - {
            value: "{initiator}",
            map: &storedCredential { TITULAR: "100010S00110", COMERCIO: "100040S00110" },
            when: { channel: ECOMMERCE },
          }
        - { value: "{initiator}", map: *storedCredential }
        - { value: "100040100110", when: { recurring: present, channel: ECOMMERCE } }
        - { value: "100040100110", when: { recurring: present } }
        - { value: "{channel}", map: { ECOMMERCE: "100010100110" } }
        - { value: "100010100110", when: &json { source: json } }
      24: { value: "{messageClass}", map: { authorization: "100", financial: "200" } }
      26: { value: "{merchant.category}", when: *json }
      32: "{acquirerId}"
      37: "{rrn}"
      43: { value: "{descriptor|merchant.name}", when: *json }
      60: # Position 5 of DE22 has room for only one condition
        - {
            value: "{initiator}",
            map: { TITULAR: CIT RECURRING, COMERCIO: MIT RECURRING },
            when: { recurring: present },
          }
        - { value: "{initiator}", map: { TITULAR: CIT, COMERCIO: MIT } }
        - { value: RECURRING, when: { recurring: present } }
      67: "{installments}"

  purchase:
    mti: "1200"
    fields: &purchase
      2: { value: "{card.pan}", when: *json }
      3: { value: "000000", when: *json }
      4: { value: "{amount}", when: *json }
      14: { value: "{card.expiry}", when: *json }
      41: { value: "{terminal}", when: *json }
      42: { value: "{merchant.id}", when: *json }
      49: { value: "{currency}", when: *json }

  preAuthorization:
    mti: "1100"
    fields:
      <<: *purchase
      24: "101" # Estimated amount

  verification:
    mti: "1100"
    fields: *purchase

  refund:
    mti: "1200"
    replace: &followUpReplace [4, 7, 11, 32, 37, 38, 42, 56]
    fields: &followUp
      2: { value: "{card.pan}", when: &linked { original.stan: present } }
      3: "200000"
      4: "{amount}"
      14: { value: "{card.expiry}", when: *linked }
      37: "{original.hostRrn|rrn}"
      41: "{original.request.41}"
      42: "{original.request.42}"
      49: "{currency}"
      56: "{original.dataElements}"

  void:
    replace: *followUpReplace
    fields: &void
      <<: *followUp
      3: "{original.request.3}"
      38: "{original.approvalCode}"

  capture:
    mti: "1220"
    replace: *followUpReplace
    fields:
      <<: *void
      24: { value: "{isOriginalAmount}", map: { "true": "201", "false": "202" } }
      25: { value: "{isFinalCapture}", map: { "false": "1403" } } # One of several completions

  increment:
    mti: "1100"
    replace: *followUpReplace
    fields:
      <<: *followUp
      3: "{original.request.3}"
      24: "107" # Supplementary authorization, estimated amount

  reversal:
    mti: "1420"
    fields:
      4: "{reversal.releasedAmount|amount}"
      7: "{transmissionTime}"
      11: "{stan}"
      24: [{ value: "401", when: { reversal.releasedAmount: present } }, "400"]
      30: "{reversal.previousAmount:12}000000000000"
      25:
        - { value: "{reversal.acquirerCode}", map: { "22": "4002", "68": "4021" } }
        - { value: "{reversal.reason}", map: { requested: "4000", malfunction: "4002", timeout: "4021" } }
      56: "{original.dataElements}"

  inquiry:
    mti: "1604"
    fields:
      7: "{transmissionTime}"
      11: "{stan}"
      12: "{localDateTime}"
      32: "{original.request.32}"
      37: "{original.rrn}"
      56: "{original.dataElements}"

  settlement:
    mti: "1500"
    fields:
      7: "{transmissionTime}"
      11: "{stan}"
      12: "{localDateTime}"
      24: "500" # Final reconciliation
      28: "{businessDate}"
      29: "{batch}"
      32: "{acquirerId}"
      50: "{batch.currency}"
      74: "{totals.credit.count}"
      75: "{totals.debitReversal.count}"
      76: "{totals.debit.count}"
      77: "{totals.creditReversal.count}"
      86: "{totals.credit.amount}"
      87: "{totals.debitReversal.amount}"
      88: "{totals.debit.amount}"
      89: "{totals.creditReversal.amount}"
      97: "{totals.net}"

  signOn: &network
    mti: "1804"
    fields: { 7: "{transmissionTime}", 11: "{stan}", 12: "{localDateTime}", 24: "{networkCode}" }
  signOff: *network
  echo: *network
