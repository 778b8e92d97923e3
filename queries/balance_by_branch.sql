-- Totals over drops whose headers, column order and separators differ.
-- driftline sql -f queries/balance_by_branch.sql
select branch, count(*) as customers, sum(balance) as balance
from 'testdata/customers/drops'
group by branch
order by branch;
