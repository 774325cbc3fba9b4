"""What people look at: the overlay, the live preview, the trip report and the spreadsheet."""
